#include "mindspore/model/memory.h"

#include <algorithm>
#include <numeric>

namespace shardwright::mindspore {
namespace {

// Marks the operators whose outputs are live at the peak of memory. The peak is found with all
// tensors whole, and with an operator's outputs freed after their last reader.
std::vector<bool> alive_at_peak(const Graph& graph, const Wiring& wiring) {
  const std::size_t count = graph.operators().size();
  std::vector<OperatorId> last_readers(count, kNoOperator);
  std::vector<double> changes(count);
  for (OperatorId id = 0; id < count; ++id) {
    if (!wiring.runs(id)) continue;
    double bytes = 0;
    OperatorId last = id;
    for (const TensorId output : graph.operators()[id].outputs) {
      const Tensor& tensor = graph.tensor(output);
      bytes += static_cast<double>(element_count(tensor.shape)) * tensor.type.bytes;
      for (const Wiring::Read& read : wiring.reads_of(output)) last = std::max(last, read.reader);
    }
    changes[id] += bytes;
    if (last == id) continue;
    last_readers[id] = last;
    changes[last] -= bytes;
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  const auto peak = static_cast<OperatorId>(std::ranges::max_element(changes) - changes.begin());
  std::vector<bool> is_alive;
  for (OperatorId id = 0; id < count; ++id)
    is_alive.push_back(id <= peak && peak < last_readers[id]);
  return is_alive;
}

}  // namespace

MemoryRules::MemoryRules(const Graph& graph, const Wiring& wiring, Phase phase)
    : graph_(graph), wiring_(wiring), phase_(phase) {
  if (phase == Phase::inference) is_critical_ = alive_at_peak(graph, wiring);
}

bool MemoryRules::any_involved(const Operator& op, std::size_t first, std::size_t last) const {
  for (std::size_t i = first; i < std::min(last, op.inputs.size()); ++i) {
    if (wiring_.is_involved(op.inputs[i])) return true;
  }
  return false;
}

bool MemoryRules::keeps_input(const Operator& op, std::size_t input) const {
  const bool is_any_involved = wiring_.is_involved(op.outputs.front());
  switch (traits_of(op.known_type()).keeping) {
    case Keeping::factors:
      return input < 2 && any_involved(op, 1 - input, 2 - input);
    case Keeping::inputs:
    case Keeping::everything:
      return is_any_involved;
    case Keeping::fixed_inputs:
      return is_any_involved && !wiring_.is_involved(op.inputs[input]);
    case Keeping::indices:
      return input == 1 && any_involved(op, 0, 1);
    case Keeping::divisor:
      return input == 1 && is_any_involved;
    case Keeping::power:
      return input == 0 ? is_any_involved : any_involved(op, 0, 1);
    case Keeping::layer_norm:
      return input < 2 && any_involved(op, 0, 2);
    default:
      return false;
  }
}

bool MemoryRules::keeps_outputs(const Operator& op) const {
  switch (traits_of(op.known_type()).keeping) {
    case Keeping::output:
    case Keeping::everything:
    case Keeping::layer_norm:
      return wiring_.is_involved(op.outputs.front());
    case Keeping::divisor:
    case Keeping::power:
      return any_involved(op, 1, 2);
    case Keeping::cross_entropy:
      return any_involved(op, 0, 1);
    default:
      return false;
  }
}

// Whether an operator is charged for one of its inputs. A shared parameter is charged only to its
// last reader, and to its holder.
bool MemoryRules::is_charged(OperatorId id, std::size_t input) const {
  const Operator& op = graph_.operators()[id];
  const TensorId root = wiring_.root_of(op.inputs[input]);
  const Tensor& tensor = graph_.tensor(root);
  if (tensor.kind == TensorKind::parameter) {
    const Wiring::Read last = wiring_.reads_of(root).back();
    return last.reader == id && last.input == input;
  }
  const bool is_kept_already = tensor.kind == TensorKind::result &&
                               keeps_outputs(graph_.operators()[graph_.producer_of(root)]);
  return keeps_input(op, input) && !is_kept_already;
}

void MemoryRules::charge(OperatorId id, NodeKind& kind) const {
  const bool is_training = phase_ == Phase::training;
  const bool holds_outputs = is_training ? keeps_outputs(graph_.operators()[id]) : is_critical_[id];
  for (Operand& output : kind.outputs) output.copies_held = holds_outputs ? 1 : 0;
  if (!is_training) return;
  for (std::size_t i = 0; i < kind.inputs.size(); ++i) {
    kind.inputs[i].copies_held = is_charged(id, i) ? 1 : 0;
  }
  // A cross-entropy's second output is a gradient as large as the logits. It is held even if the
  // graph does not name it.
  if (kind.family == Family::cross_entropy && holds_outputs && kind.outputs.size() == 1) {
    ++kind.inputs[0].copies_held;
  }
}

}  // namespace shardwright::mindspore
