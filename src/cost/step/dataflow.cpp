#include "cost/step/dataflow.h"

#include <algorithm>

namespace shardwright {

Dataflow::Dataflow(const Graph& graph, const Views& views, Phase phase)
    : graph_(graph),
      views_(views),
      reads_(graph.tensors().size()),
      is_output_(graph.tensors().size()),
      has_gradient_(graph.tensors().size()),
      has_backward_(graph.operators().size()) {
  for (TensorId id = 0; id < graph.tensors().size(); ++id) {
    const Tensor& tensor = graph.tensors()[id];
    aliases_.push_back({id});
    is_weight_free_.push_back(
        tensor.kind == TensorKind::result
            ? std::ranges::all_of(graph.operators()[tensor.producer].inputs,
                                  [&](TensorId input) { return is_weight_free(input); })
            : tensor.kind != TensorKind::parameter);
  }
  for (OperatorId id = 0; id < graph.operators().size(); ++id) {
    const Operator& op = graph.operators()[id];
    if (op.known_type() == "Transpose") alias_transpose(id);
    if (!runs(op)) continue;
    for (std::uint32_t i = 0; i < op.inputs.size(); ++i) {
      reads_[aliases_[op.inputs[i]].root].push_back({id, i});
    }
  }
  for (const TensorId output : graph.outputs()) is_output_[aliases_[output].root] = true;
  if (phase == Phase::training) find_gradients();
}

bool Dataflow::runs(const Operator& op) const {
  const TensorId result = op.outputs.front();
  return aliases_[result].root == result && graph_.tensors()[result].kind == TensorKind::result;
}

void Dataflow::alias_transpose(OperatorId id) {
  const Operator& op = graph_.operators()[id];
  const Rule& rule = views_.rule_of(id);
  const Alias& input = aliases_[op.inputs[0]];
  Alias alias{input.root};
  for (const Rule::Dimension& dimension : rule.outputs[0]) {
    // Dimensions of size 1 all look alike, and are never split.
    const auto index = std::ranges::find(rule.inputs[0], dimension) - rule.inputs[0].begin();
    alias.root_dimensions.push_back(input.root_dimensions.empty() ? static_cast<Layout::Role>(index)
                                                                  : input.root_dimensions[index]);
  }
  aliases_[op.outputs[0]] = std::move(alias);
}

// A tensor has a gradient if it lies on a path of real numbers from a trained weight to an output.
void Dataflow::find_gradients() {
  const std::vector<Tensor>& tensors = graph_.tensors();
  const auto has = [&](TensorId tensor) { return has_gradient(tensor); };
  for (TensorId id = 0; id < tensors.size(); ++id) {
    const Tensor& tensor = tensors[id];
    has_gradient_[id] = tensor.type.is_float && !tensor.is_frozen &&
                        (tensor.kind == TensorKind::parameter ||
                         (tensor.kind == TensorKind::result &&
                          std::ranges::any_of(graph_.operators()[tensor.producer].inputs, has)));
  }
  // Readers come later than what they read, so they are settled first.
  const auto sends_gradient = [&](const Read& read) -> bool { return has_backward_[read.reader]; };
  for (auto id = static_cast<TensorId>(tensors.size()); id-- > 0;) {
    if (!is_output_[id] && std::ranges::none_of(reads_[id], sends_gradient)) {
      has_gradient_[id] = false;
    }
    if (has_gradient_[id] && tensors[id].producer != kNoOperator)
      has_backward_[tensors[id].producer] = true;
  }
  // A Transpose follows its root, which is settled last.
  for (TensorId id = 0; id < tensors.size(); ++id) {
    if (root_of(id) != id) has_backward_[tensors[id].producer] = has_gradient(id);
  }
}

bool Dataflow::keeps(const Operator& op, std::size_t operand) const {
  const Keeps keeps = has_backward(op) ? op.type->keeps : Keeps::nothing;
  if (keeps == Keeps::everything) return true;
  if (operand >= op.inputs.size()) return keeps == Keeps::output;
  return keeps == Keeps::inputs ||
         (keeps == Keeps::fixed_inputs && !has_gradient(op.inputs[operand])) ||
         (keeps == Keeps::factors && operand < 2 && op.inputs.size() > 1 &&
          has_gradient(op.inputs[1 - operand]));
}

Layout from_root(const Layout& layout, const std::vector<Layout::Role>& root_dimensions) {
  Layout result = layout;
  for (Layout::Role own = 0; own < std::ssize(root_dimensions); ++own) {
    result = result.with(layout.axes_of(root_dimensions[own]), own);
  }
  return result;
}

}  // namespace shardwright
