#include "mindspore/model/wiring.h"

#include <algorithm>
#include <numeric>

#include "mindspore/model/families.h"

namespace shardwright::mindspore {
namespace {

// PyTorch's exporter writes attention's softmax s as Where(IsNaN(s), 0, s). The guard is no part of
// the model, and would hold the scores twice. Returns the IsNaN.
std::optional<OperatorId> softmax_guard_of(const Graph& graph, const Operator& op) {
  if (op.known_type() != "Where") return std::nullopt;
  const OperatorId test = graph.producer_of(op.inputs[0]);
  const OperatorId softmax = graph.producer_of(op.inputs[2]);
  const bool is_guard = test != kNoOperator && softmax != kNoOperator &&
                        graph.operators()[test].known_type() == "IsNaN" &&
                        graph.operators()[test].inputs[0] == op.inputs[2] &&
                        graph.operators()[softmax].known_type() == "Softmax" &&
                        graph.tensor(op.inputs[1]).kind == TensorKind::constant &&
                        graph.tensor(op.outputs[0]).shape == graph.tensor(op.inputs[2]).shape;
  return is_guard ? std::optional(test) : std::nullopt;
}

std::vector<std::uint32_t> count_uses(const Graph& graph) {
  std::vector<std::uint32_t> uses(graph.tensor_count());
  for (const Operator& op : graph.operators()) {
    for (const TensorId input : op.inputs) ++uses[input];
  }
  for (const TensorId output : graph.outputs()) ++uses[output];
  return uses;
}

}  // namespace

Wiring::Wiring(const Graph& graph) : roots_(graph.tensor_count()), reads_(roots_.size()) {
  std::iota(roots_.begin(), roots_.end(), 0);
  const std::vector<std::uint32_t> uses = count_uses(graph);
  for (const Operator& op : graph.operators()) {
    const TensorId result = op.outputs.front();
    if (op.known_type() == "Identity") roots_[result] = roots_[op.inputs[0]];
    if (const auto test = softmax_guard_of(graph, op); test && uses[op.inputs[0]] == 1) {
      roots_[result] = op.inputs[2];
      runs_[*test] = false;
    }
    runs_.push_back(roots_[result] == result && graph.tensor(result).kind == TensorKind::result);
  }
  for (OperatorId id = 0; id < runs_.size(); ++id) {
    const Operator& op = graph.operators()[id];
    const std::size_t count = std::min(traits_of(op.known_type()).data_inputs, op.inputs.size());
    for (std::uint32_t i = 0; runs_[id] && i < count; ++i) {
      reads_[roots_[op.inputs[i]]].push_back({id, i});
    }
  }
  for (TensorId own = 0; own < graph.tensor_count(); ++own) {
    const Tensor& tensor = graph.tensor(own);
    is_involved_.push_back(tensor.kind == TensorKind::parameter ||
                           (tensor.kind == TensorKind::result &&
                            std::ranges::any_of(graph.operators()[graph.producer_of(own)].inputs,
                                                [&](TensorId id) { return is_involved(id); })));
  }
}

}  // namespace shardwright::mindspore
