#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "model/ops/operator_rules.h"
#include "model/ops/operator_types.h"
#include "model/ops/rule_parts.h"
#include "shardwright/error.h"

namespace shardwright::rules {
namespace {

Rule product_of(const Call& call, bool transposes_left, bool transposes_right) {
  const bool has_rows = call.shape(0).size() != 1;
  const bool has_columns = call.shape(1).size() != 1;
  const std::string_view left = transposes_left ? "*km" : "*mk";
  const std::string_view right = transposes_right ? "*nk" : "*kn";
  return rule_from_signature(
      fmt::format("{},{}->*{}{}", has_rows ? left : "k", has_columns ? right : "k",
                  has_rows ? "m" : "", has_columns ? "n" : ""),
      call.shapes(call.inputs.size()));
}

// An einsum equation with a label for each dimension. The labels of an ellipsis are negative, and
// count from its end, so that they sort first and are broadcast as in NumPy.
class Equation {
 public:
  using Labels = std::vector<int>;

  explicit Equation(const Call& call) : text_(call.text("equation", "")) {
    if (text_.empty()) throw InputError("'equation' is missing; give it as an attribute");
    std::erase(text_, ' ');
    const std::size_t arrow = std::min(text_.find("->"), text_.size());
    for (std::size_t start = 0; start <= arrow;) {
      const std::size_t end = std::min(text_.find(',', start), arrow);
      expect(inputs.size() < call.inputs.size(), "has more terms than there are inputs");
      add_input(text_.substr(start, end - start), call.shape(inputs.size()).size());
      start = end + 1;
    }
    expect(inputs.size() == call.inputs.size(), "has fewer terms than there are inputs");
    output = arrow < text_.size() ? labels_of(text_.substr(arrow + 2), longest_ellipsis_)
                                  : implicit_output();
    for (const int label : output) {
      expect(uses_.contains(label) && std::ranges::count(output, label) == 1,
             "has a letter in its result that is new or repeated");
    }
  }

  std::vector<Labels> inputs;
  Labels output;

 private:
  void expect(bool is_sound, std::string_view complaint) const {
    if (is_sound) return;
    throw InputError(fmt::format("the equation '{}' {}; correct it", text_, complaint));
  }

  Labels labels_of(std::string_view term, int ellipsis_length) const {
    Labels labels;
    const std::size_t ellipsis = term.find("...");
    for (std::size_t i = 0; i < term.size(); ++i) {
      if (i == ellipsis) {
        for (int label = -ellipsis_length; label < 0; ++label) labels.push_back(label);
        i += 2;
        continue;
      }
      const char letter = term[i];
      expect((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'),
             "has something other than letters and one ellipsis in a term");
      labels.push_back(letter);
    }
    return labels;
  }

  void add_input(std::string_view term, std::size_t rank) {
    const auto ellipsis_length =
        static_cast<int>(rank) - static_cast<int>(labels_of(term, 0).size());
    inputs.push_back(labels_of(term, ellipsis_length));
    expect(inputs.back().size() == rank, "has a term that does not suit its input's dimensions");
    longest_ellipsis_ = std::max(longest_ellipsis_, ellipsis_length);
    for (const int label : inputs.back()) ++uses_[label];
  }

  Labels implicit_output() const {
    Labels labels;
    for (const auto& entry : uses_) {
      if (entry.first < 0 || entry.second == 1) labels.push_back(entry.first);
    }
    return labels;
  }

  std::string text_;
  std::map<int, int> uses_;
  int longest_ellipsis_ = 0;
};

// Multiplies the inputs from left to right, as ONNX Runtime and PyTorch do, and sums over each loop
// as soon as nothing later has it.
void multiply_in_order(Rule& rule) {
  Rule::Dimension so_far = factors_of({rule.inputs.data(), 1});
  for (int i = 1; i < std::ssize(rule.inputs); ++i) {
    const Rule::Dimension loops = loops_over({so_far}, rule.inputs[i]);
    rule.products.push_back({loops, {i == 1 ? 0 : Rule::Product::kInner, i}});
    const Rule::Dimension later =
        loops_over({factors_of(std::span(rule.inputs).subspan(i + 1))}, rule.outputs[0]);
    so_far.clear();
    std::ranges::set_intersection(loops, later, std::back_inserter(so_far));
  }
}

}  // namespace

Rule matmul(const Call& call) {
  return product_of(call, call.integer("transpose_a", 0) != 0, call.integer("transpose_b", 0) != 0);
}

Rule integer_matmul(const Call& call) { return matmul_with_extras(call, "ABab", true); }

Rule matmul_with_extras(const Call& call, std::string_view roles, bool ends_in_sum) {
  if (call.integer("transBatchA", 0) != 0 || call.integer("transBatchB", 0) != 0) {
    throw UnknownValues(
        "transBatchA and transBatchB are not supported; export a Transpose instead");
  }
  const std::size_t right_input = roles.find('B');
  Rule rule = product_of(call.with_inputs({0, right_input}),
                         call.integer("transA", call.integer("transpose_a", 0)) != 0,
                         call.integer("transB", call.integer("transpose_b", 0)) != 0);
  if (!ends_in_sum) forbid_partial_sums(rule);
  const std::vector<Rule::Operand> sides = std::exchange(rule.inputs, {});
  if (right_input != 1) {
    rule.products = {{factors_of(sides), {0, static_cast<int>(right_input)}}};
  }
  for (std::size_t i = 0; i < roles.size(); ++i) {
    const Shape shape = call.has_input(i) ? call.shape(i) : Shape();
    Rule::Operand full = rule.outputs[0];
    if (roles[i] == 'A' || roles[i] == 'a') full = sides[0];
    if (roles[i] == 'a' && shape.size() == 1 && full.size() > 1) full.pop_back();
    if (roles[i] == 'B' || (roles[i] == 'b' && (shape.size() > 1 || full.empty()))) full = sides[1];
    rule.inputs.push_back(
        broadcast_operand(rule, full, element_count(shape) == 1 && full.empty() ? Shape() : shape));
    rule.inputs.back().resize(shape.size());
  }
  return rule;
}

// From version 29 of ONNX, input 0 may have any number of dimensions.
Rule gemm(const Call& call) {
  const bool has_rows = call.shape(0).size() != 1;
  const std::string_view left = call.integer("transA", 0) != 0 ? "*km" : "*mk";
  Rule rule = rule_from_signature(
      fmt::format("{},{}->{}", has_rows ? left : "k", call.integer("transB", 0) != 0 ? "nk" : "kn",
                  has_rows ? "*mn" : "n"),
      call.shapes(2));
  broadcast_other_inputs(call, rule.outputs[0], rule);
  return rule;
}

Rule expert_matmul(const Call& call) {
  const std::string inputs = call.integer("transpose_b", 1) != 0 ? "*k,Enk,*" : "*k,Ekn,*";
  return call.has_input(kBiasesOfExperts) ? rule_from_signature(inputs + ",En->*n", call.shapes(4))
                                          : rule_from_signature(inputs + "->*n", call.shapes(3));
}

Rule grouped_matmul(const Call& call) {
  const std::string inputs = call.integer("transB", 0) != 0 ? "mk,Enk,ms" : "mk,Ekn,ms";
  return call.has_input(kBiasesOfExperts) ? rule_from_signature(inputs + ",En->msn", call.shapes(4))
                                          : rule_from_signature(inputs + "->msn", call.shapes(3));
}

Rule einsum(const Call& call) {
  const Equation equation(call);
  Rule rule;
  std::map<int, Rule::Dimension> loops;
  for (std::size_t input = 0; input < call.inputs.size(); ++input) {
    const Equation::Labels& labels = equation.inputs[input];
    Rule::Operand operand(labels.size());
    for (std::size_t i = 0; i < labels.size(); ++i) {
      const std::int64_t size = call.shape(input)[i];
      if (size == 1) continue;
      Rule::Dimension& loop = loops[labels[i]];
      if (loop.empty()) loop = rule.splittable(size);
      expect_shapes(rule.size_of(loop) == size, "a letter of the equation has two sizes");
      // A label that repeats within one operand takes a diagonal, which cannot be split.
      if (std::ranges::count(labels, labels[i]) > 1) rule.forbid_splitting(loop);
      operand[i] = loop;
    }
    rule.inputs.push_back(std::move(operand));
  }
  Rule::Operand& output = rule.outputs.emplace_back();
  for (const int label : equation.output) output.push_back(loops[label]);
  if (rule.inputs.size() > 2) multiply_in_order(rule);
  return rule;
}

}  // namespace shardwright::rules
