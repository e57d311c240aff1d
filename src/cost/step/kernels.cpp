#include "cost/step/kernels.h"

#include <algorithm>
#include <boost/container/flat_set.hpp>
#include <boost/container/small_vector.hpp>
#include <set>
#include <utility>

#include "cost/step/analysis.h"

namespace shardwright {
namespace {

bool is_light(const Operator& op) {
  const Work work = op.type->work;
  return work == Work::none || (work == Work::streaming && op.known_type() != kCrossEntropy) ||
         op.known_type() == "Slice";
}

bool is_product(const Operator& op) {
  return op.inputs.size() == 2 &&
         (op.known_type().ends_with("MatMul") || op.known_type() == "Einsum");
}

// The experts' weights and biases must be inputs of their kernel, since it splits them by expert.
bool reads_stack_of_experts(const Graph& graph, Dataflow::Read read) {
  return is_expert_matmul(graph.operators()[read.reader].known_type()) &&
         (read.operand == 1 || read.operand == kBiasesOfExperts);
}

// Whether the operator is a reduction over its input's first dimension, which is taken to be the
// batch. Only a kernel's last operator may leave a partial sum, so such a reduction ends its chain.
bool reduces_batch(const Graph& graph, const Operator& op) {
  if (!op.known_type().starts_with("Reduce")) return false;
  const Rule& rule = graph.rule_of(op);
  const auto first =
      std::ranges::find_if(rule.inputs[0], [](const Rule::Dimension& one) { return !one.empty(); });
  return first != rule.inputs[0].end() && std::ranges::count(rule.outputs[0], *first) == 0;
}

// Whether the operator is a reduction that is no part of a norm, or reduces more elements to one
// than a fused kernel can keep on the chip. It ends its chain, and so can split what it reduces.
bool reduces_on_its_own(const Graph& graph, const Operator& op) {
  constexpr std::int64_t kLongestFusedRow = 1 << 16;
  if (!op.known_type().starts_with("Reduce")) return op.type->combines_results;
  const Rule& rule = graph.rule_of(op);
  return rule.size_of(reduced_factors({rule.inputs.data(), 1}, rule.outputs)) > kLongestFusedRow;
}

// Whether the operator sums over the batch or the sequence, or needs all of either to prepare
// labels or a mask. Fused into a later operator, it would keep the whole kernel from splitting that
// dimension. One that needs all of an activation is no loss to fuse, since that is gathered in any
// case.
bool needs_all_tokens(const Analysis& analysis, OperatorId id) {
  const Rule& rule = analysis.views.rule_of(id);
  const Rule::Dimension kept = factors_of(rule.outputs);
  // A scalar loss sums over the batch even where the graph does not show which dimension that is.
  if (kept.empty()) return !rule.factors.empty();
  const std::vector<Batching::Marks> marks = analysis.batching.marks_of_factors(id);
  Batching::Marks whole = 0;
  const bool is_weight_free =
      analysis.dataflow.is_weight_free(analysis.graph.operators()[id].outputs[0]);
  for (FactorId factor = 0; factor < marks.size(); ++factor) {
    if (is_weight_free || rule.factors[factor].is_splittable) whole |= marks[factor];
  }
  for (const FactorId factor : kept) {
    if (rule.factors[factor].is_splittable) whole &= ~marks[factor];
  }
  return whole != 0;
}

// The sizes of the parts into which an operator divides a batch or sequence dimension, or from
// which it merges one. A reshape from [8, 2048] to [16384] gives {8, 2048}.
std::set<Shape> token_merges(const Analysis& analysis, OperatorId id) {
  const Rule& rule = analysis.views.rule_of(id);
  const std::vector<Batching::Marks> marks = analysis.batching.marks_of_factors(id);
  const auto is_marked = [&](FactorId factor) { return marks[factor] != 0; };
  std::set<Shape> merges;
  for (const auto* operands : {&rule.inputs, &rule.outputs}) {
    for (const Rule::Operand& operand : *operands) {
      for (const Rule::Dimension& dimension : operand) {
        if (dimension.size() < 2 || std::ranges::none_of(dimension, is_marked)) continue;
        Shape sizes;
        for (const FactorId factor : dimension) sizes.push_back(rule.factors[factor].size);
        merges.insert(std::move(sizes));
      }
    }
  }
  return merges;
}

// Finds the tensors that could be masks: those that follow from constants and from inputs of at
// most one number for each token.
std::vector<bool> find_masks(const Graph& graph) {
  std::vector<bool> is_mask;
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const Tensor& tensor = graph.tensor(id);
    is_mask.push_back(tensor.kind == TensorKind::constant ||
                      (tensor.kind == TensorKind::input && tensor.shape.size() <= 2) ||
                      (tensor.kind == TensorKind::result &&
                       std::ranges::all_of(graph.operators()[graph.producer_of(id)].inputs,
                                           [&](TensorId input) { return is_mask[input]; })));
  }
  return is_mask;
}

// Finds the operators at which two different activations meet. A chain ends at such an operator,
// since its backward pass would otherwise keep both activations in place of their one result.
std::vector<bool> find_junctions(const Graph& graph) {
  std::vector<TensorId> origins(graph.tensor_count());
  for (TensorId id = 0; id < origins.size(); ++id) origins[id] = id;
  std::vector<bool> is_junction;
  for (const Operator& op : graph.operators()) {
    TensorId origin = kNoTensor;
    bool has_two = false;
    for (const TensorId id : op.inputs) {
      const bool is_activation =
          graph.tensor(id).kind == TensorKind::result || graph.tensor(id).kind == TensorKind::input;
      if (!is_activation || 2 * element_count(graph.tensor(id).shape) <
                                element_count(graph.tensor(op.outputs[0]).shape))
        continue;
      has_two = has_two || (origin != kNoTensor && origin != origins[id]);
      origin = origins[id];
    }
    is_junction.push_back(has_two);
    if (has_two || origin == kNoTensor || !is_light(op)) continue;
    for (const TensorId id : op.outputs) origins[id] = origin;
  }
  return is_junction;
}

}  // namespace

// Visits the operators from last to first. Each operator that no kernel has taken starts a new
// kernel, which grows towards the inputs.
class KernelFinder {
 public:
  KernelFinder(const Analysis& analysis, KernelList& result)
      : analysis_(analysis),
        graph_(analysis.graph),
        dataflow_(analysis.dataflow),
        keeps_tokens_splittable_(analysis.deployment.rules().fusion_keeps_tokens_splittable),
        result_(result),
        is_junction_(find_junctions(graph_)),
        last_members_(graph_.operators().size(), kNoOperator),
        sorts_(last_members_.size()) {}

  void run() {
    for (auto id = static_cast<OperatorId>(last_members_.size()); id-- > 0;) {
      if (last_members_[id] != kNoOperator || !dataflow_.runs(op(id)) || only_builds_masks(id))
        continue;
      members_ = {id};
      last_members_[id] = id;
      const Kernel::Sort sort = grow_kernel(id);
      const OperatorId last = sort == Kernel::Sort::attention ? view_after(id).value_or(id) : id;
      for (const OperatorId member : members_) last_members_[member] = last;
      sorts_[last] = sort;
    }
    number_kernels();
  }

 private:
  // `end` takes an operator into the kernel, but does not go on to its inputs.
  enum class Verdict : std::uint8_t { leave, take, end };

  void number_kernels() {
    std::vector<std::uint32_t> numbers(last_members_.size());  // By last member.
    for (OperatorId id = 0; id < numbers.size(); ++id) {
      if (last_members_[id] != id) continue;
      numbers[id] = result_.sorts_.size();
      result_.sorts_.push_back(static_cast<std::uint32_t>(sorts_[id]));
    }
    for (const OperatorId last : last_members_) {
      result_.numbers_.push_back(last == kNoOperator ? PackedList::kAbsent : numbers[last]);
    }
    result_.members_ = PackedGroups::by_key(result_.numbers_, result_.sorts_.size());
  }

  [[gnu::always_inline]] Operator op(OperatorId id) const { return graph_.operators()[id]; }
  const Tensor& root_of(TensorId id) const { return graph_.tensor(dataflow_.root_of(id)); }
  OperatorId maker_of(TensorId id) const { return graph_.producer_of(dataflow_.root_of(id)); }

  bool is_only_read_by(OperatorId id, const auto& is_allowed) const {
    return std::ranges::all_of(op(id).outputs, [&](TensorId output) {
      return !dataflow_.is_output(output) && !analysis_.kernel_ends.contains(output) &&
             std::ranges::all_of(dataflow_.reads_of(output), is_allowed);
    });
  }

  // Finds a lone Reshape after attention. Attention absorbs it, so that it and the next projection
  // keep one copy of the result between them.
  std::optional<OperatorId> view_after(OperatorId id) const {
    const Dataflow::Reads reads = dataflow_.reads_of(op(id).outputs[0]);
    if (reads.size() != 1) return std::nullopt;
    const OperatorId reader = reads[0].reader;
    if (op(reader).known_type() != "Reshape" || last_members_[reader] != reader ||
        !is_only_read_by(id, [&](Dataflow::Read read) { return read.reader == reader; })) {
      return std::nullopt;
    }
    return reader;
  }

  bool only_builds_masks(OperatorId id) const {
    const TensorId result = op(id).outputs[0];
    return result_.is_mask_[result] && !dataflow_.reads_of(result).empty() &&
           is_only_read_by(id, [&](Dataflow::Read read) {
             return last_members_[read.reader] == kNoOperator || result_.absorbs(read);
           });
  }

  // Later producers come first, so all readers of a tensor have been judged before its producer.
  void grow(const auto& start, const auto& judge) {
    boost::container::small_flat_set<OperatorId, 8> waiting;
    const auto add = [&](const auto& tensors) {
      for (const TensorId id : tensors) {
        if (root_of(id).kind == TensorKind::result) waiting.insert(maker_of(id));
      }
    };
    const auto is_inside = [&](Dataflow::Read read) {
      return last_members_[read.reader] == members_[0] && !reads_stack_of_experts(graph_, read);
    };
    for (add(start); !waiting.empty();) {
      const OperatorId id = *waiting.rbegin();
      waiting.erase(id);
      if (last_members_[id] != kNoOperator || !is_only_read_by(id, is_inside)) continue;
      const Verdict verdict = judge(id);
      if (verdict == Verdict::leave) continue;
      members_.push_back(id);
      last_members_[id] = members_[0];
      if (verdict == Verdict::take) add(op(id).inputs);
    }
  }

  void start_again() {
    for (; members_.size() > 1; members_.pop_back()) last_members_[members_.back()] = kNoOperator;
  }

  // Whether the operator reshapes or tiles labels, masks or constants along the batch or sequence
  // in a way that no member of the growing kernel does. Taking it would divide the kernel's loop
  // over that dimension into shorter loops, and a mesh axis splits only one loop.
  bool would_divide_tokens(OperatorId id) const {
    if (!keeps_tokens_splittable_ || !dataflow_.is_weight_free(op(id).outputs[0])) return false;
    std::set<Shape> merges = token_merges(analysis_, id);
    for (std::size_t i = 0; i < members_.size() && !merges.empty(); ++i) {
      for (const Shape& sizes : token_merges(analysis_, members_[i])) merges.erase(sizes);
    }
    return !merges.empty();
  }

  // Whether the operator is a view, a repetition or a scaling of its first input. A Split is left
  // out, since it would make one loop of the queries and the keys.
  bool is_preparation(OperatorId id) const {
    if (op(id).outputs.size() > 1 || would_divide_tokens(id)) return false;
    const std::string_view type = op(id).known_type();
    const bool is_scaling =
        (type == "Mul" || type == "Div") && element_count(root_of(op(id).inputs[1]).shape) == 1;
    return op(id).type->work == Work::none || type == "Expand" || type == "Tile" || is_scaling;
  }

  void take_preparations(std::span<const TensorId> operands) {
    grow(operands,
         [&](OperatorId id) { return is_preparation(id) ? Verdict::take : Verdict::leave; });
  }

  // An operator that prepares two of the queries, keys and values is left out, as a Split is.
  void take_preparations_of_attention(std::span<const TensorId> operands) {
    if (!analysis_.deployment.rules().counts_attended_pairs) return take_preparations(operands);
    std::multiset<TensorId> sources;  // A tensor is here once for each operand that it becomes.
    for (const TensorId id : operands) sources.insert(dataflow_.root_of(id));
    grow(operands, [&](OperatorId id) {
      const std::size_t uses = sources.count(op(id).outputs[0]);
      if (uses > 1 || !is_preparation(id)) return Verdict::leave;
      if (uses == 1) sources.insert(dataflow_.root_of(op(id).inputs[0]));
      return Verdict::take;
    });
  }

  bool multiplies_activations(OperatorId id) const {
    return is_product(op(id)) && std::ranges::none_of(op(id).inputs, [&](TensorId input) {
             return root_of(input).kind == TensorKind::parameter;
           });
  }

  bool grow_attention(OperatorId last, std::size_t weights_input) {
    bool has_softmax = false;
    std::optional<OperatorId> scores;
    grow(std::array{op(last).inputs[weights_input]}, [&](OperatorId id) {
      if (result_.is_mask_[op(id).outputs[0]]) return Verdict::leave;
      has_softmax = has_softmax || op(id).known_type() == "Softmax";
      if (is_light(op(id))) return Verdict::take;
      if (!has_softmax || scores || !multiplies_activations(id)) return Verdict::leave;
      scores = id;
      return Verdict::end;
    });
    if (!scores) {
      start_again();
      return false;
    }
    for (const OperatorId id : members_) result_.reads_scores_[id] = is_light(op(id));
    take_preparations_of_attention(std::array{op(*scores).inputs[0], op(*scores).inputs[1],
                                              op(last).inputs[1 - weights_input]});
    return true;
  }

  // Exporters write an expert's product as a lookup of each token's matrix, and a MatMul with that.
  bool is_expert_product(OperatorId id) const {
    if (stacked_weights_of(graph_, op(id))) return is_expert_matmul(op(id).known_type());
    return is_product(op(id)) && std::ranges::any_of(op(id).inputs, [&](TensorId input) {
             return root_of(input).kind == TensorKind::result &&
                    stacked_weights_of(graph_, op(maker_of(input))) &&
                    op(maker_of(input)).type->work == Work::lookup &&
                    is_only_read_by(maker_of(input),
                                    [&](Dataflow::Read read) { return read.reader == id; });
           });
  }

  void grow_experts(OperatorId last) {
    std::vector<OperatorId> products{last};
    grow(op(last).inputs, [&](OperatorId id) {
      if (!is_expert_product(id))
        return is_light(op(id)) && root_of(op(id).outputs[0]).type.is_float ? Verdict::take
                                                                            : Verdict::leave;
      products.push_back(id);
      return Verdict::end;
    });
    if (products.size() == 1) start_again();
    std::vector<TensorId> operands;
    for (const OperatorId id : products)
      std::ranges::copy(op(id).inputs, std::back_inserter(operands));
    grow(operands, [&](OperatorId id) {
      return op(id).type->work == Work::lookup && stacked_weights_of(graph_, op(id))
                 ? Verdict::end
                 : Verdict::leave;
    });
    take_preparations(operands);
  }

  void grow_chain(OperatorId last) {
    std::vector<TensorId> postponed;
    const auto judge = [&](OperatorId id) {
      if (!is_light(op(id)) || is_junction_[id] || reduces_batch(graph_, op(id)) ||
          (keeps_tokens_splittable_ &&
           (needs_all_tokens(analysis_, id) || reduces_on_its_own(graph_, op(id))))) {
        return Verdict::leave;
      }
      if (!would_divide_tokens(id)) return Verdict::take;
      postponed.push_back(op(id).outputs[0]);
      return Verdict::leave;
    };
    grow(op(last).inputs, judge);
    // Flattened labels are judged again, since the logits' reshape may have joined after them.
    grow(std::exchange(postponed, {}), judge);
  }

  Kernel::Sort grow_kernel(OperatorId last) {
    if (op(last).type->work == Work::attention) {
      result_.reads_scores_[last] = true;
      const TensorIds inputs = op(last).inputs;
      take_preparations_of_attention(std::array{inputs[0], inputs[1], inputs[2]});
      return Kernel::Sort::attention;
    }
    if (is_expert_product(last)) {
      grow_experts(last);
      return Kernel::Sort::experts;
    }
    if (multiplies_activations(last) && (grow_attention(last, 0) || grow_attention(last, 1))) {
      return Kernel::Sort::attention;
    }
    if (is_light(op(last)) && op(last).type->work != Work::none) grow_chain(last);
    return members_.size() > 1 ? Kernel::Sort::chain : Kernel::Sort::single;
  }

  const Analysis& analysis_;
  const Graph& graph_;
  const Dataflow& dataflow_;
  bool keeps_tokens_splittable_;
  KernelList& result_;
  std::vector<bool> is_junction_;
  std::vector<OperatorId> last_members_;  // For each operator, the last one of its kernel.
  std::vector<Kernel::Sort> sorts_;       // By last member.
  std::vector<OperatorId> members_;       // The growing kernel's operators, the last one first.
};

KernelList::KernelList(const Analysis& analysis)
    : graph_(&analysis.graph),
      reads_scores_(graph_->operators().size()),
      is_mask_(find_masks(*graph_)) {
  KernelFinder(analysis, *this).run();
}

bool KernelList::absorbs(Dataflow::Read read) const {
  constexpr std::int64_t kMostImmediateElements = 8;
  constexpr std::uint32_t kMaskOfAttention = 3;
  if (reads_stack_of_experts(*graph_, read)) return false;
  const Operator& op = graph_->operators()[read.reader];
  const Tensor& tensor = graph_->tensor(op.inputs[read.operand]);
  if (tensor.kind == TensorKind::constant && element_count(tensor.shape) <= kMostImmediateElements)
    return true;
  return reads_scores_[read.reader] && is_mask_[op.inputs[read.operand]] &&
         (op.type->work != Work::attention || read.operand == kMaskOfAttention);
}

std::optional<std::uint32_t> stacked_weights_of(const Graph& graph, const Operator& op) {
  if (is_expert_matmul(op.known_type())) return 1;
  const bool picks_matrices = op.known_type() == "Gather"
                                  ? graph.attribute_of(op, "axis", 0) == 0
                                  : op.known_type() == "GatherND" &&
                                        graph.attribute_of(op, "batch_dims", 0) == 0 &&
                                        graph.tensor(op.inputs[1]).shape.back() == 1;
  if (!picks_matrices) return std::nullopt;
  const Tensor& table = graph.tensor(op.inputs[0]);
  const Tensor& choices = graph.tensor(op.inputs[1]);
  const bool is_routed = choices.kind != TensorKind::constant && element_count(choices.shape) > 1;
  if (table.kind == TensorKind::parameter && table.shape.size() == 3 && is_routed) return 0;
  return std::nullopt;
}

}  // namespace shardwright
