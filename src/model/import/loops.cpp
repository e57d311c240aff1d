#include "model/import/loops.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

namespace shardwright::linking {
namespace {

// A Loop's inputs begin with the trip count and the condition, and its body's with the counter and
// the condition. The carried values follow.
constexpr std::size_t kFirstCarried = 2;

[[noreturn]] void reject_size(std::string_view excess) {
  throw InputError(fmt::format(
      "{}; shorten the loop, or export its body as a model of its own, and plan that", excess));
}

void expect_few_iterations(std::int64_t count) {
  if (count <= kLongestSequence) return;
  reject_size(fmt::format("it runs more than {} times, which is the most that is unrolled",
                          kLongestSequence));
}

// Whether the condition that a Loop's body returns may differ from one iteration to the next.
bool condition_varies(const NamedGraph& body) {
  std::unordered_set<std::string> varying(body.inputs.begin(), body.inputs.end());
  varying.erase(body.inputs[1]);
  const auto varies = [&](const std::string& name) { return varying.contains(name); };
  for (const Node& node : body.nodes) {
    if (std::ranges::any_of(node.inputs, varies) || std::ranges::any_of(node.captures, varies)) {
      varying.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  return varies(body.outputs[0]);
}

// A result that gains one slice in each iteration.
struct ScanOutput {
  std::string name_in_body;
  std::int64_t axis = 0;
  bool is_reversed = false;
  std::vector<TensorId> slices = {};
};

class Unroller {
 public:
  Unroller(const Node& loop, Scope& scope, const LinkBody& link_body)
      : loop_(loop), body_(*loop.bodies.front()), scope_(scope), link_body_(link_body) {}

  void unroll_loop() {
    const std::size_t input_count = std::max(loop_.inputs.size(), kFirstCarried);
    const std::size_t carried_count = input_count - kFirstCarried;
    expect_body(input_count, 1 + carried_count, 1);
    carry(kFirstCarried, carried_count, 1);
    const std::optional<std::int64_t> trip_count = find_trip_count();
    const bool has_condition = has_input(1);
    if (!trip_count && !has_condition) {
      throw InputError("it has neither a trip count nor a condition, so it never ends; add one");
    }
    const bool is_counted = !has_condition || !condition_varies(body_);
    const std::int64_t count = trip_count.value_or(INT64_MAX);
    Value condition = has_condition ? scope_.value_named(loop_.inputs[1])
                                    : scope_.add_constant(body_.inputs[1], kBool, 1);
    for (std::int64_t i = 0; i < count && (!has_condition || holds(condition)); ++i) {
      // A condition that does not vary is settled once the body has returned it.
      expect_room(i, is_counted && i > 0 ? count : i + 1);
      Scope inner(scope_, loop_, i);
      inner.bind(body_.inputs[0], inner.add_constant(body_.inputs[0], kInt64, i));
      inner.bind(body_.inputs[1], condition);
      iterate(inner, kFirstCarried, 1);
      condition = inner.value_named(body_.outputs[0]);
    }
    bind_outputs();
  }

  void unroll_scan() {
    const Call call = scope_.call_of(loop_);
    if (call.integer("opset", 0) != 0) {
      throw InputError(
          "it is of opset 8, with a batch axis; convert the model to opset 9 or later");
    }
    const std::int64_t scanned_count = call.integer("num_scan_inputs", 0);
    if (scanned_count < 1 || scanned_count > std::ssize(loop_.inputs)) {
      throw InputError("num_scan_inputs must be from 1 to its number of inputs; correct it");
    }
    const std::size_t carried_count = loop_.inputs.size() - scanned_count;
    expect_body(loop_.inputs.size(), carried_count, 0);
    carry(0, carried_count, 0);
    const Integers axes = one_for_each("scan_output_axes", scan_outputs_.size());
    const Integers directions = one_for_each("scan_output_directions", scan_outputs_.size());
    for (std::size_t i = 0; i < scan_outputs_.size(); ++i) {
      scan_outputs_[i].axis = axes[i];
      scan_outputs_[i].is_reversed = directions[i] != 0;
    }
    const std::vector<Sequence> scanned = slices_of_scan_inputs(carried_count);
    const std::int64_t count = std::ssize(scanned.front());
    for (std::int64_t i = 0; i < count; ++i) {
      expect_room(i, count);
      Scope inner(scope_, loop_, i);
      for (std::size_t input = 0; input < scanned.size(); ++input) {
        const std::string& name = body_.inputs[carried_count + input];
        inner.bind(name, inner.read(loop_, name, scanned[input][i]));
      }
      iterate(inner, 0, 0);
    }
    bind_outputs();
  }

  void unroll_sequence_map() {
    expect_body(std::max<std::size_t>(loop_.inputs.size(), 1), 0, 0);
    const std::int64_t count =
        std::ssize(scope_.sequence_named(loop_.inputs.empty() ? "" : loop_.inputs[0]));
    std::vector<Sequence> results(loop_.outputs.size());
    for (std::int64_t i = 0; i < count; ++i) {
      expect_room(i, count);
      Scope inner(scope_, loop_, i);
      for (std::size_t input = 0; input < loop_.inputs.size(); ++input) {
        inner.bind(body_.inputs[input], mapped_input(inner, input, i, count));
      }
      link_iteration(inner);
      for (std::size_t output = 0; output < results.size(); ++output) {
        results[output].push_back({inner.tensor_named(body_.outputs[output])});
      }
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      scope_.bind(loop_.outputs[i], std::make_shared<const Sequence>(std::move(results[i])));
    }
  }

 private:
  bool has_input(std::size_t index) const {
    return index < loop_.inputs.size() && !loop_.inputs[index].empty();
  }

  // The node's first output is the body's `first_returned`.
  void expect_body(std::size_t input_count, std::size_t fewest_outputs,
                   std::size_t first_returned) const {
    const std::size_t output_count =
        std::max(fewest_outputs, first_returned + loop_.outputs.size());
    if (body_.inputs.size() == input_count && body_.outputs.size() >= output_count) return;
    throw InputError(fmt::format(
        "its body needs {} inputs and at least {} outputs, but has {} and {}; correct the graph",
        input_count, output_count, body_.inputs.size(), body_.outputs.size()));
  }

  // All of the body's outputs after the carried values are scan outputs.
  void carry(std::size_t first_input, std::size_t count, std::size_t first_output) {
    for (std::size_t i = 0; i < count; ++i) {
      carried_.push_back(scope_.value_named(loop_.inputs[first_input + i]));
    }
    for (std::size_t i = first_output + count; i < body_.outputs.size(); ++i) {
      scan_outputs_.push_back({body_.outputs[i]});
    }
  }

  std::optional<std::int64_t> find_trip_count() const {
    if (!has_input(0)) return std::nullopt;
    const NamedTensor count =
        scope_.target().graph.named_tensor(scope_.tensor_named(loop_.inputs[0]));
    if (count.values && count.values->size() == 1) return count.values->front();
    throw InputError(
        fmt::format("its trip count '{}' is not known before the model runs; make it a constant or "
                    "a size of an input, or export the model with its loops unrolled",
                    count.name));
  }

  bool holds(const Value& condition) const {
    if (!std::holds_alternative<TensorId>(condition)) {
      throw InputError("its condition is no tensor; correct the graph");
    }
    const NamedTensor flag = scope_.target().graph.named_tensor(std::get<TensorId>(condition));
    if (flag.values && flag.values->size() == 1) return flag.values->front() != 0;
    throw InputError(
        fmt::format("its condition '{}' is not known before the model runs; give it a trip count "
                    "and no condition, or export the model with its loops unrolled",
                    flag.name));
  }

  // Refuses a loop of `count` iterations as soon as the first `done` show that it is too large. One
  // alone does not, since the first often does more than the rest.
  void expect_room(std::int64_t done, std::int64_t count) const {
    expect_few_iterations(count);
    const std::int64_t to_come = done < 2 ? 0 : (count - done) * smallest_iteration_;
    if (scope_.target().unrolled_count + to_come > kMostExpandedNodes) {
      reject_size("the model's loops unroll to over a million operators");
    }
  }

  Integers one_for_each(std::string_view attribute, std::size_t count) const {
    const Integers* given = loop_.attributes.find(attribute);
    if (given == nullptr) return Integers(count);
    if (given->size() == count) return *given;
    throw InputError(fmt::format("{} needs {} numbers; correct it", attribute, count));
  }

  // For each input from `first` on, its slices in the order in which they are read.
  std::vector<Sequence> slices_of_scan_inputs(std::size_t first) const {
    const std::size_t count = loop_.inputs.size() - first;
    const Integers axes = one_for_each("scan_input_axes", count);
    const Integers directions = one_for_each("scan_input_directions", count);
    std::vector<Sequence> scanned;
    for (std::size_t i = 0; i < count; ++i) {
      const TensorId whole = scope_.tensor_named(loop_.inputs[first + i]);
      const std::size_t axis = normalise_axis(axes[i], scope_.tensor(whole).shape.size());
      const std::int64_t length = scope_.tensor(whole).shape[axis];
      expect_few_iterations(length);
      if (i > 0) expect_same_length(first + i, length, std::ssize(scanned.front()));
      const std::string& name = body_.inputs[first + i];
      scanned.push_back(scope_.split(loop_, name, name, whole, axis, Integers(length, 1), true));
      if (directions[i] != 0) std::ranges::reverse(scanned.back());
    }
    return scanned;
  }

  void expect_same_length(std::size_t input, std::int64_t length, std::int64_t count) const {
    if (length == count) return;
    throw InputError(fmt::format("mismatched shapes: '{}' has length {}, but must have {}; {}",
                                 loop_.inputs[input], length, count, "correct the shapes"));
  }

  // A sequence gives each iteration one element, and a tensor goes to all.
  TensorId mapped_input(const Scope& inner, std::size_t input, std::int64_t iteration,
                        std::int64_t count) const {
    const auto* sequence = std::get_if<SharedSequence>(&scope_.value_named(loop_.inputs[input]));
    if (sequence == nullptr) return scope_.tensor_named(loop_.inputs[input]);
    expect_same_length(input, std::ssize(**sequence), count);
    return inner.read(loop_, body_.inputs[input], (**sequence)[iteration]);
  }

  void link_iteration(Scope& inner) {
    const std::int64_t& unrolled_count = scope_.target().unrolled_count;
    const std::int64_t before = unrolled_count;
    // Passing values in and out may take an operator each.
    inner.count_unrolled(std::ssize(body_.inputs) + std::ssize(body_.outputs));
    link_body_(body_, inner);
    smallest_iteration_ = std::min(smallest_iteration_, unrolled_count - before);
  }

  // The arguments say where the carried values begin among the body's inputs and outputs.
  void iterate(Scope& inner, std::size_t first_input, std::size_t first_output) {
    for (std::size_t i = 0; i < carried_.size(); ++i) {
      inner.bind(body_.inputs[first_input + i], carried_[i]);
    }
    link_iteration(inner);
    for (std::size_t i = 0; i < carried_.size(); ++i) {
      carried_[i] = inner.value_named(body_.outputs[first_output + i]);
    }
    for (std::size_t i = 0; i < scan_outputs_.size(); ++i) {
      if (!has_output(carried_.size() + i)) continue;
      ScanOutput& output = scan_outputs_[i];
      output.slices.push_back(inner.apply(loop_, output.name_in_body + ".slice", "Unsqueeze",
                                          {inner.tensor_named(output.name_in_body)},
                                          {{"axes", {output.axis}}}));
    }
  }

  bool has_output(std::size_t index) const {
    return index < loop_.outputs.size() && !loop_.outputs[index].empty();
  }

  // Results take the names that the file gives them, which outputs and pins refer to.
  void bind_outputs() {
    for (std::size_t i = 0; i < loop_.outputs.size(); ++i) {
      if (!has_output(i)) continue;
      const std::string& name = loop_.outputs[i];
      if (i >= carried_.size()) {
        scope_.bind(name, stacked(name, std::move(scan_outputs_[i - carried_.size()])));
      } else if (const auto* last = std::get_if<TensorId>(&carried_[i])) {
        scope_.bind(name, scope_.apply(loop_, name, "Identity", {*last}));
      } else {
        scope_.bind(name, carried_[i]);
      }
    }
  }

  TensorId stacked(const std::string& name, ScanOutput output) const {
    if (output.slices.empty()) return stack_of_none(name, output);
    if (output.is_reversed) std::ranges::reverse(output.slices);
    return scope_.apply(loop_, name, "Concat", std::move(output.slices), {{"axis", {output.axis}}});
  }

  // Without an iteration, only the body's declaration tells the shape of a slice.
  TensorId stack_of_none(const std::string& name, const ScanOutput& output) const {
    const Declarations& declarations = scope_.target().declarations;
    std::optional<Shape> shape = declarations.shape_of(output.name_in_body);
    if (!shape) {
      throw InputError(fmt::format(
          "it never runs, so the shape of '{}' is unknown; declare that of '{}' in its body", name,
          output.name_in_body));
    }
    const auto axis = static_cast<std::ptrdiff_t>(normalise_axis(output.axis, shape->size() + 1));
    shape->insert(shape->begin() + axis, 0);
    return scope_.target().graph.add_tensor({scope_.new_tensor_name(name), std::move(*shape),
                                             declarations.type_of(output.name_in_body, kFloat32),
                                             TensorKind::constant});
  }

  const Node& loop_;
  const NamedGraph& body_;
  Scope& scope_;
  const LinkBody& link_body_;
  std::vector<Value> carried_;
  std::vector<ScanOutput> scan_outputs_;
  std::int64_t smallest_iteration_ = kMostExpandedNodes;  // In nodes, of those so far.
};

}  // namespace

void unroll(const Node& loop, Scope& scope, const LinkBody& link_body) {
  Unroller unroller(loop, scope, link_body);
  if (loop.type_name == "Loop") return unroller.unroll_loop();
  if (loop.type_name == "Scan") return unroller.unroll_scan();
  if (loop.type_name == "SequenceMap") return unroller.unroll_sequence_map();
  throw InputError(
      "of the operators with subgraphs, only If, Loop, Scan and SequenceMap can be planned; export "
      "its subgraph as a model of its own");
}

}  // namespace shardwright::linking
