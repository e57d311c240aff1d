#include "cost/step/operation_kind.h"

#include <fmt/format.h>

#include <set>

#include "cost/step/attended_keys.h"
#include "cost/step/key_heads.h"
#include "cost/switches.h"
#include "model/tuning/quantised_weights.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

using Member = KernelRule::Member;

// The factors of a shape's last two dimensions, which a view may have taken apart.
std::vector<Rule::Dimension> matrix_dimensions(const Shape& shape, const Rule& rule,
                                               const Rule::Operand& view) {
  std::vector<Rule::Dimension> dimensions;
  auto part = view.rbegin();
  for (auto size = shape.rbegin(); size != shape.rend() && dimensions.size() < 2; ++size) {
    Rule::Dimension& factors = dimensions.emplace_back(*part++);
    for (; rule.size_of(factors) < *size; ++part) {
      factors.insert(factors.end(), part->begin(), part->end());
    }
  }
  return dimensions;
}

class KindBuilder {
 public:
  KindBuilder(const Analysis& analysis, const Kernel& kernel, const KernelRule& composed)
      : analysis_(analysis),
        graph_(analysis.graph),
        dataflow_(analysis.dataflow),
        kernel_(kernel),
        composed_(composed),
        last_(analysis.last_of(kernel)) {}

  NodeKind run() {
    kind_.rule = composed_.rule;
    kind_.is_fused = kernel_.members.size() > 1;
    kind_.work = kernel_.sort == Kernel::Sort::chain ? Work::streaming : last_.type->work;
    kind_.is_loss = analysis_.deployment.rules().has_stacks && last_.known_type() == kCrossEntropy;
    kind_.combines_results = last_.type->combines_results;
    add_operands();
    mark_what_is_kept();
    for_each_member([&](const Operator& op, const Member& member) {
      add_arithmetic(op, member);
      add_inner_pins(op, member);
    });
    if (kernel_.sort == Kernel::Sort::attention) make_attention();
    if (kernel_.sort == Kernel::Sort::experts) make_experts();
    if (kernel_.sort == Kernel::Sort::single) add_alignment();
    mark_factors();
    if (analysis_.deployment.micro_batches > 1) cut_batch();
    return std::move(kind_);
  }

 private:
  void for_each_member(const auto& visit) const {
    for (std::size_t i = 0; i < kernel_.members.size(); ++i) {
      visit(graph_.operators()[kernel_.members[i]], composed_.members[i]);
    }
  }

  std::span<Operand> outputs() { return std::span(kind_.operands).last(last_.outputs.size()); }

  bool may_be_coarser(TensorId root, const Rule::Operand& factors) const {
    const Deployment& deployment = analysis_.deployment;
    if (!deployment.rules().fusion_keeps_tokens_splittable || deployment.is_portable ||
        !kind_.is_fused || !dataflow_.is_weight_free(root)) {
      return false;
    }
    for (std::size_t i = 0; i < factors.size(); ++i) {
      if (factors[i].size() > 1 && analysis_.batching.marks_of(root, i) != 0) return true;
    }
    return false;
  }

  void add_operands() {
    for (const Dataflow::Read read : composed_.first_reads) {
      Operand& input =
          kind_.operands.emplace_back(held_operand(analysis_, analysis_.root_of(read)));
      input.has_gradient = input.has_gradient && dataflow_.has_backward(last_);
      input.pinned.clear();
      input.may_be_coarser =
          may_be_coarser(analysis_.root_of(read), kind_.rule.inputs[kind_.operands.size() - 1]);
    }
    for (const TensorId id : last_.outputs) {
      Operand& output = kind_.operands.emplace_back(held_operand(analysis_, id));
      if (analysis_.deployment.rules().pins_only_restrict) output.pinned.clear();
    }
  }

  void add_inner_pins(const Operator& op, const Member& member) {
    for (std::size_t i = 0; op.id != last_.id && i < op.outputs.size(); ++i) {
      if (!analysis_.pins.has(op.outputs[i])) continue;
      kind_.inner_pins.push_back(
          {member.outputs[i], held_operand(analysis_, op.outputs[i]).pinned});
    }
  }

  // A kernel's backward pass recomputes the inner tensors that it needs, so the kernel keeps the
  // inputs that those come from.
  void mark_what_is_kept() {
    for (std::size_t i = 0; i < last_.outputs.size(); ++i) {
      outputs()[i].is_kept = dataflow_.keeps(last_, last_.inputs.size() + i);
    }
    std::set<TensorId> needed;
    for (std::size_t index = kernel_.members.size(); index-- > 0;) {
      const Operator& op = graph_.operators()[kernel_.members[index]];
      const bool is_redone =
          op.id != last_.id &&
          (dataflow_.keeps(op, op.inputs.size()) ||
           std::ranges::any_of(op.outputs, [&](TensorId id) { return needed.contains(id); }));
      for (std::size_t i = 0; i < op.inputs.size(); ++i) {
        if (!is_redone && !dataflow_.keeps(op, i)) continue;
        if (const auto input = composed_.members[index].kernel_inputs[i]) {
          kind_.operands[*input].is_kept = true;
        } else {
          needed.insert(dataflow_.root_of(op.inputs[i]));
        }
      }
    }
  }

  // A convolution's loops are taken from its weight and result, since its input's spatial loops
  // would count the same positions twice.
  void add_arithmetic(const Operator& op, const Member& member) {
    if (!kind_.rule.products.empty()) return add_products_of_rule(op);
    Arithmetic& arithmetic = kind_.arithmetic;
    if (op.type->work == Work::attention) {
      arithmetic.products = {loops_over(member.inputs[0], member.inputs[1]),
                             loops_over(member.inputs[2], member.outputs[0])};
      const std::optional<std::size_t> past = past_keys_of(graph_, op);
      if (past && analysis_.deployment.rules().counts_attended_pairs) {
        arithmetic.products.push_back(loops_over(member.inputs[0], member.inputs[*past]));
        arithmetic.products.push_back(loops_over(member.inputs[*past + 1], member.outputs[0]));
      }
    } else if (op.type->work == Work::contraction && op.inputs.size() > 1) {
      arithmetic.products.push_back(
          loops_over(member.inputs[is_expert_matmul(op.known_type()) ? 0 : 1], member.outputs[0]));
    } else {
      return;
    }
    arithmetic.element_bytes =
        analysis_.deployment.training.bytes_of(graph_.tensor(op.inputs[0]).type);
    if (!dataflow_.has_backward(op)) return;
    arithmetic.backward_passes = (dataflow_.has_gradient(op.inputs[0]) ? 1 : 0) +
                                 (dataflow_.has_gradient(op.inputs[1]) ? 1 : 0);
  }

  // An operator whose rule lists products is never fused. The shares of its products, and their
  // backward passes, are averaged by their sizes.
  void add_products_of_rule(const Operator& op) {
    Arithmetic& arithmetic = kind_.arithmetic;
    const auto has_gradient = [&](int input) {
      return dataflow_.has_backward(op) &&
             (input == Rule::Product::kInner || dataflow_.has_gradient(op.inputs[input]));
    };
    double all = 0;
    double forward = 0;
    double backward = 0;
    for (const Rule::Product& product : std::exchange(kind_.rule.products, {})) {
      double size = 1;
      for (const FactorId factor : product.loops) {
        size *= static_cast<double>(kind_.rule.factors[factor].size);
      }
      all += size;
      forward += product.share * size;
      backward += product.share * size *
                  static_cast<double>(std::ranges::count_if(product.inputs, has_gradient));
      arithmetic.products.push_back(product.loops);
    }
    arithmetic.element_bytes =
        analysis_.deployment.training.bytes_of(graph_.tensor(op.inputs[0]).type);
    arithmetic.serial_steps = static_cast<double>(kind_.rule.serial_steps);
    if (forward == 0) return;
    arithmetic.unmasked_share = forward / all;
    arithmetic.backward_passes = backward / forward;
  }

  // Attention's backward pass recomputes the scores. A split sequence is assumed to give every
  // device both early and late queries, as in ring attention, so a causal mask saves all devices as
  // much.
  void make_attention() {
    constexpr double kBackwardPasses = 2.5;
    kind_.work = Work::attention;
    const bool has_backward = dataflow_.has_backward(last_);
    kind_.arithmetic.backward_passes = has_backward ? kBackwardPasses : 0;
    for (Operand& operand : kind_.operands) operand.is_kept = has_backward;
    const AttendedKeys attended = attended_keys(analysis_, kernel_);
    kind_.arithmetic.unmasked_share = attended.share;
    kind_.arithmetic.keys_per_query = attended.per_query;
    if (analysis_.deployment.rules().has_later_operator_rules) {
      kind_.grouped_heads = find_grouped_heads(composed_);
    }
  }

  void make_experts() {
    Experts& experts = kind_.experts.emplace();
    std::vector<Rule::Operand> stacks;
    for_each_member([&](const Operator& op, const Member& member) {
      const std::optional<std::uint32_t> input = stacked_weights_of(graph_, op);
      if (!input) return;
      experts.count = graph_.tensor(op.inputs[*input]).shape[0];
      experts.stacked_inputs.push_back(member.kernel_inputs[*input].value());
      if (op.inputs.size() > kBiasesOfExperts) {
        experts.stacked_inputs.push_back(member.kernel_inputs[kBiasesOfExperts].value());
      }
      stacks.push_back(member.inputs[*input]);
      kind_.rule.forbid_splitting(stacks.back()[0]);
    });
    std::ranges::set_difference(factors_of(kind_.rule.outputs), factors_of(stacks),
                                std::back_inserter(experts.tokens));
    // The result's width stays whole, since each part of it would need all of the earlier products.
    if (stacks.size() > 1) {
      Rule::Dimension width;
      std::ranges::set_difference(factors_of(kind_.rule.outputs), experts.tokens,
                                  std::back_inserter(width));
      kind_.rule.forbid_splitting(width);
    }
    std::set<Rule::Dimension> rows;  // Several products may read the same tensor.
    for_each_member([&](const Operator& op, const Member& member) {
      if (op.type->work != Work::contraction) return;
      const Rule::Dimension first = factors_of({member.inputs.data(), 1});
      const Rule::Dimension second = factors_of({&member.inputs[1], 1});
      const bool is_first = is_expert_matmul(op.known_type()) || first.size() < second.size();
      const Rule::Dimension read = loops_over({is_first ? first : second}, {experts.tokens});
      if (rows.insert(read).second) experts.activations.push_back(read);
      if (op.id != last_.id) experts.activations.push_back(factors_of(member.outputs));
    });
    // The tokens are kept as they arrive at their experts, among the activations.
    for (Operand& input : kind_.operands)
      input.is_kept = input.is_kept && (input.is_weight || !input.has_gradient);
  }

  void add_alignment() {
    kind_.is_matmul = kind_.work == Work::contraction && is_matmul(last_.known_type());
    for (std::size_t i = 0; kind_.is_matmul && analysis_.options.aligns_slices && i < 2; ++i) {
      const Shape& shape = graph_.tensor(last_.inputs[i]).shape;
      std::ranges::copy(matrix_dimensions(shape, kind_.rule, composed_.members[0].inputs[i]),
                        std::back_inserter(kind_.aligned));
    }
  }

  void mark_factors() {
    kind_.marks.resize(kind_.rule.factors.size());
    for_each_member([&](const Operator& op, const Member& member) {
      for (std::size_t i = 0; i < op.inputs.size(); ++i) {
        analysis_.batching.mark_factors(op.inputs[i], member.inputs[i], kind_.marks);
      }
      for (std::size_t i = 0; i < op.outputs.size(); ++i) {
        analysis_.batching.mark_factors(op.outputs[i], member.outputs[i], kind_.marks);
      }
    });
  }

  void cut_batch() {
    const std::int64_t count = analysis_.deployment.micro_batches;
    Rule& rule = kind_.rule;
    // Exporters write a padding mask as a lookup in the whole batch, in which each example finds
    // its own row.
    const bool picks_own_rows =
        kind_.work == Work::lookup && dataflow_.is_weight_free(last_.outputs.front());
    bool is_possible = true;
    for (FactorId id = 0; id < rule.factors.size(); ++id) {
      if ((kind_.marks[id] & Batching::kBatch) == 0) continue;
      is_possible = is_possible && (rule.factors[id].is_splittable || picks_own_rows) &&
                    rule.factors[id].size % count == 0;
      rule.factors[id].size /= count;
    }
    for (std::size_t i = 0; i < kind_.operands.size(); ++i) {
      const Rule::Operand& factors =
          i < rule.inputs.size() ? rule.inputs[i] : rule.outputs[i - rule.inputs.size()];
      is_possible = is_possible && rule.shape_of(factors) == kind_.operands[i].view;
    }
    if (is_possible) return;
    throw InputError(fmt::format(
        "operator '{}' ({}) cannot run on 1/{} of the batch at a time; give --micro-batches 1",
        graph_.name_of(last_), last_.type_name, count));
  }

  const Analysis& analysis_;
  const Graph& graph_;
  const Dataflow& dataflow_;
  const Kernel& kernel_;
  const KernelRule& composed_;
  Operator last_;
  NodeKind kind_;
};

}  // namespace

NodeKind kind_of_operation(const Analysis& analysis, const Kernel& kernel,
                           const KernelRule& composed) {
  return KindBuilder(analysis, kernel, composed).run();
}

Operand held_operand(const Analysis& analysis, TensorId root) {
  const Tensor& tensor = analysis.graph.tensor(root);
  Operand operand{analysis.batching.micro_view(root, analysis.deployment.micro_batches),
                  stays_quantised(tensor, analysis.deployment.phase)
                      ? tensor.quantised.value().element_bytes
                      : analysis.deployment.training.bytes_of(tensor),
                  analysis.dataflow.has_gradient(root)};
  operand.is_weight = tensor.kind == TensorKind::parameter;
  if (operand.is_weight && operand.view != analysis.views.of(root)) {
    throw InputError(fmt::format(
        "the weight '{}' has a part for each example of the batch; give --micro-batches 1",
        analysis.graph.name_of(root)));
  }
  operand.pinned = analysis.pins.layouts_of(root, operand.view);
  if (!analysis.deployment.is_portable) return operand;
  for (const auto& parts : parts_by_dimension(tensor.shape, analysis.views.of(root), Layout())) {
    operand.part_counts.push_back(static_cast<std::uint8_t>(parts.size()));
  }
  return operand;
}

}  // namespace shardwright
