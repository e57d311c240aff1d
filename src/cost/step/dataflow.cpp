#include "cost/step/dataflow.h"

#include <algorithm>

#include "base/groups.h"

namespace shardwright {

Dataflow::Dataflow(const Graph& graph, const Views& views, Phase phase)
    : graph_(graph),
      views_(views),
      is_output_(graph.tensor_count()),
      has_gradient_(graph.tensor_count()),
      has_backward_(graph.operators().size()) {
  const std::uint32_t own_order = dimension_orders_.intern({});
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const Tensor& tensor = graph.tensor(id);
    const OperatorId producer = graph.producer_of(id);
    if (producer != kNoOperator && graph.operators()[producer].known_type() == "Transpose") {
      add_alias_of_transpose(graph.operators()[producer]);
    } else {
      roots_.push_back(id);
      orders_.push_back(own_order);
    }
    is_weight_free_.push_back(
        tensor.kind == TensorKind::result
            ? std::ranges::all_of(graph.operators()[producer].inputs,
                                  [&](TensorId input) { return is_weight_free(input); })
            : tensor.kind != TensorKind::parameter);
  }
  find_reads();
  for (const TensorId output : graph.outputs()) is_output_[root_of(output)] = true;
  if (phase == Phase::training) find_gradients();
}

bool Dataflow::runs(const Operator& op) const {
  const TensorId result = op.outputs.front();
  return root_of(result) == result && graph_.tensor(result).kind == TensorKind::result;
}

void Dataflow::add_alias_of_transpose(const Operator& op) {
  const Rule& rule = views_.rule_of(op.id);
  const Alias input = alias_of(op.inputs[0]);
  std::vector<Layout::Role> order;
  for (const Rule::Dimension& dimension : rule.outputs[0]) {
    // Dimensions of size 1 all look alike, and are never split.
    const auto index = std::ranges::find(rule.inputs[0], dimension) - rule.inputs[0].begin();
    order.push_back(input.root_dimensions.empty() ? static_cast<Layout::Role>(index)
                                                  : input.root_dimensions[index]);
  }
  roots_.push_back(input.root);
  orders_.push_back(dimension_orders_.intern(std::move(order)));
}

void Dataflow::find_reads() {
  const Groups<Read> reads(graph_.tensor_count(), [&](const auto& add) {
    for (const Operator& op : graph_.operators()) {
      if (!runs(op)) continue;
      for (std::uint32_t i = 0; i < op.inputs.size(); ++i)
        add(root_of(op.inputs[i]), Read{op.id, i});
    }
  });
  for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
    first_reads_.push_back(reads_.size());
    for (const Read& read : reads[id]) {
      reads_.readers.push_back(read.reader);
      reads_.operands.push_back(read.operand);
    }
  }
  first_reads_.push_back(reads_.size());
}

// A tensor has a gradient if it lies on a path of real numbers from a trained weight to an output.
void Dataflow::find_gradients() {
  const auto has = [&](TensorId tensor) { return has_gradient(tensor); };
  for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
    const Tensor& tensor = graph_.tensor(id);
    has_gradient_[id] =
        tensor.type.is_float && !tensor.is_frozen &&
        (tensor.kind == TensorKind::parameter ||
         (tensor.kind == TensorKind::result &&
          std::ranges::any_of(graph_.operators()[graph_.producer_of(id)].inputs, has)));
  }
  // Readers come later than what they read, so they are settled first.
  const auto sends_gradient = [&](const Read& read) -> bool { return has_backward_[read.reader]; };
  for (auto id = static_cast<TensorId>(graph_.tensor_count()); id-- > 0;) {
    if (!is_output_[id] && std::ranges::none_of(reads_of(id), sends_gradient)) {
      has_gradient_[id] = false;
    }
    if (has_gradient_[id] && graph_.producer_of(id) != kNoOperator)
      has_backward_[graph_.producer_of(id)] = true;
  }
  // A Transpose follows its root, which is settled last.
  for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
    if (root_of(id) != id) has_backward_[graph_.producer_of(id)] = has_gradient(id);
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

Layout from_root(const Layout& layout, std::span<const Layout::Role> root_dimensions) {
  Layout result = layout;
  for (Layout::Role own = 0; own < std::ssize(root_dimensions); ++own) {
    result = result.with(layout.axes_of(root_dimensions[own]), own);
  }
  return result;
}

}  // namespace shardwright
