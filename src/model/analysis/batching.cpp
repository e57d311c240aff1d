#include "model/analysis/batching.h"

#include <algorithm>
#include <utility>

namespace shardwright {
namespace {

void for_each_operand(const Operator& op, const Rule& rule, const auto& visit) {
  for (std::size_t i = 0; i < op.inputs.size(); ++i) visit(op.inputs[i], rule.inputs[i]);
  for (std::size_t i = 0; i < op.outputs.size(); ++i) visit(op.outputs[i], rule.outputs[i]);
}

}  // namespace

// One pass over the operators, which skips those whose operands have long been as they are.
struct Batching::Sweep {
  std::uint8_t number = 0;                 // If it wraps around, fewer are skipped.
  std::vector<std::uint8_t> last_changes;  // By tensor: the sweep that last changed its marks.
  std::vector<Marks> factors = {};         // Only room to work in.

  // In this sweep or the one before.
  bool has_changed_lately(TensorId tensor) const {
    return static_cast<std::uint8_t>(number - last_changes[tensor]) <= 1;
  }
};

Batching::Batching(const Graph& graph, const Views& views) : graph_(graph), views_(views) {
  std::uint32_t dimension_count = 0;
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    first_dimensions_.push_back(dimension_count);
    dimension_count += views.of(id).size();
  }
  marks_.resize(dimension_count);
  mark_inputs();
  // Marks also spread backwards, since positions and masks are often expanded from constants.
  const auto count = static_cast<OperatorId>(graph.operators().size());
  Sweep sweep{0, std::vector<std::uint8_t>(graph.tensor_count())};
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    ++sweep.number;
    for (OperatorId id = 0; id < count; ++id) spread_through(id, sweep);
    ++sweep.number;
    for (OperatorId id = count; id-- > 0;) has_changed |= spread_through(id, sweep);
  }
}

void Batching::mark_inputs() {
  bool is_first = true;
  for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
    const Tensor& input = graph_.tensor(id);
    if (input.kind != TensorKind::input || input.shape.empty()) continue;
    const bool has_tokens = input.shape.size() == (input.type.is_float ? 3 : 2);
    if (std::exchange(is_first, false)) {
      batch_size_ = input.shape[0];
      if (has_tokens && !input.type.is_float) sequence_length_ = input.shape[1];
    }
    if (input.shape[0] != batch_size_) continue;
    Marks* const marks = &marks_[first_dimensions_[id]];
    if (batch_size_ > 1) marks[0] = kBatch;
    if (has_tokens && views_.of(id)[0] == batch_size_) marks[1] = kSequence;
  }
}

void Batching::mark_factors(TensorId tensor, const Rule::Operand& operand,
                            std::vector<Marks>& factors) const {
  const Marks* const marks = marks_.data() + first_dimensions_[tensor];
  for (std::size_t i = 0; i < operand.size(); ++i) {
    const Rule::Dimension& dimension = operand[i];
    Marks missing = marks[i];
    if (missing == 0) continue;
    for (const FactorId factor : dimension) missing &= ~factors[factor];
    if (missing == 0 || dimension.empty()) continue;
    // Where a dimension comes apart, the batch is its major part, and the sequence follows.
    factors[dimension[0]] |= missing & kBatch;
    const bool follows = dimension.size() > 1 && (factors[dimension[0]] & kBatch) != 0;
    factors[dimension[follows ? 1 : 0]] |= missing & kSequence;
  }
}

void Batching::find_marks_of_factors(const Operator& op, const Rule& rule,
                                     std::vector<Marks>& factors) const {
  factors.assign(rule.factors.size(), 0);
  for_each_operand(op, rule, [&](TensorId tensor, const Rule::Operand& operand) {
    mark_factors(tensor, operand, factors);
  });
}

std::vector<Batching::Marks> Batching::marks_of_factors(OperatorId id) const {
  std::vector<Marks> factors;
  find_marks_of_factors(graph_.operators()[id], views_.rule_of(id), factors);
  return factors;
}

bool Batching::spread_through(OperatorId id, Sweep& sweep) {
  const Operator op = graph_.operators()[id];
  const auto is_new = [&](TensorId tensor) { return sweep.has_changed_lately(tensor); };
  if (std::ranges::none_of(op.inputs, is_new) && std::ranges::none_of(op.outputs, is_new))
    return false;
  const Rule& rule = views_.rule_of(id);
  std::vector<Marks>& factors = sweep.factors;
  find_marks_of_factors(op, rule, factors);
  bool has_changed = false;
  for_each_operand(op, rule, [&](TensorId tensor, const Rule::Operand& operand) {
    Marks* const marks = marks_.data() + first_dimensions_[tensor];
    for (std::size_t i = 0; i < operand.size(); ++i) {
      for (const FactorId factor : operand[i]) {
        if ((factors[factor] & ~marks[i]) == 0) continue;
        marks[i] |= factors[factor];
        sweep.last_changes[tensor] = sweep.number;
        has_changed = true;
      }
    }
  });
  return has_changed;
}

Shape Batching::micro_view(TensorId tensor, std::int64_t count) const {
  Shape view = views_.of(tensor);
  for (std::size_t i = 0; count > 1 && i < view.size(); ++i) {
    if ((marks_of(tensor, i) & kBatch) != 0) view[i] /= count;
  }
  return view;
}

}  // namespace shardwright
