#include "mindspore/plan/sharding.h"

#include <bit>

#include "mindspore/deployment.h"
#include "plan/entries.h"

namespace shardwright::mindspore {
namespace {

int binary_axis_count(std::int64_t size) {
  return std::countr_zero(static_cast<std::uint64_t>(size));
}

// Each axis of the device matrix is a run of the mesh's axes of size 2.
Layout on_binary_mesh(const GridLayout& grid) {
  Layout layout;
  int first = 0;
  for (std::size_t axis = 0; axis < grid.device_matrix.size(); ++axis) {
    const int count = binary_axis_count(grid.device_matrix[axis]);
    const auto user = std::ranges::find(
        grid.tensor_map, std::ssize(grid.device_matrix) - 1 - static_cast<std::int64_t>(axis));
    if (user != grid.tensor_map.end()) {
      layout = layout.with((only(count) - 1) << first,
                           static_cast<Layout::Role>(user - grid.tensor_map.begin()));
    }
    first += count;
  }
  return layout;
}

const Placement& chosen(const Model& model, std::span<const Strategy> strategies, NodeId node) {
  return model.nodes().candidate_list_of(node).candidates[strategies[node]].placement;
}

// MindSpore's operators add up their own partial sums, so none is left between them.
PlacedTensor placed(const Model& model, TensorId id, const GridLayout& grid) {
  const Tensor& tensor = model.graph().tensor(id);
  return {model.graph().name_of(id),
          tensor.shape,
          {},
          axis_names(on_binary_mesh(grid), tensor.shape.size(), model.deployment().mesh),
          {},
          GridPlacement{{grid.device_matrix.begin(), grid.device_matrix.end()},
                        {grid.tensor_map.begin(), grid.tensor_map.end()}}};
}

// An operand shows its `layout_at_rest` where the strategy gives it none, as do all operands of an
// operator that does not run.
PlacedOperator describe_operator(const Model& model, std::span<const Strategy> strategies,
                                 OperatorId id) {
  const Operator& op = model.graph().operators()[id];
  const std::optional<NodeId> node = model.node_of(id);
  const std::span<const GridLayout> own =
      node ? chosen(model, strategies, *node).inputs : std::span<const GridLayout>();
  PlacedOperator entry{model.graph().name_of(op), std::string(op.type_name), {}, {}, {}};
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    const GridLayout layout =
        i < own.size() ? own[i] : layout_at_rest(model, strategies, op.inputs[i]);
    const Extents cuts = layout.cuts();
    entry.strategy.emplace_back(cuts.begin(), cuts.end());
    entry.inputs.push_back(placed(model, op.inputs[i], layout));
  }
  for (const TensorId output : op.outputs) {
    entry.outputs.push_back(placed(model, output, layout_at_rest(model, strategies, output)));
  }
  return entry;
}

// The parameters, or else the other tensors that have a holder.
std::vector<TensorId> stored_tensors(const Model& model, bool are_parameters) {
  std::vector<TensorId> ids;
  for (TensorId id = 0; id < model.graph().tensor_count(); ++id) {
    const TensorKind kind = model.graph().tensor(id).kind;
    const bool is_parameter = kind == TensorKind::parameter;
    const bool is_stored = is_parameter || (kind != TensorKind::result && model.nodes().places[id]);
    if (is_stored && is_parameter == are_parameters) ids.push_back(id);
  }
  return ids;
}

LazyList<PlacedTensor> describe_stored(const Model& model, std::span<const Strategy> strategies,
                                       bool are_parameters) {
  std::vector<PlacedTensor> entries;
  for (const TensorId id : stored_tensors(model, are_parameters)) {
    entries.push_back(placed(model, id, layout_at_rest(model, strategies, id)));
  }
  return LazyList(std::move(entries));
}

void recognise_stored(const Model& model, const LazyList<PlacedTensor>& list, bool are_parameters,
                      std::vector<Strategy>& strategies) {
  const NodeGraph& nodes = model.nodes();
  auto reader = list.reader();
  std::size_t index = 0;
  for (const TensorId id : stored_tensors(model, are_parameters)) {
    const PlacedTensor& entry = entry_named(model.graph().name_of(id), reader, index++);
    const std::optional<NodeGraph::Place> holder = nodes.places[id];
    if (!holder) continue;
    strategies[holder->node] = find_strategy(
        entry, nodes.candidate_list_of(holder->node).candidates,
        [&](const Candidate& one) { return placed(model, id, one.placement.outputs[0]) == entry; });
  }
  expect_no_more(list, index);
}

bool are_described(const Model& model, TensorIds tensors, std::span<const GridLayout> layouts,
                   std::span<const PlacedTensor> entries) {
  if (entries.size() != tensors.size()) return false;
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    if (placed(model, tensors[i], layouts[i]) != entries[i]) return false;
  }
  return true;
}

}  // namespace

GridLayout layout_at_rest(const Model& model, std::span<const Strategy> strategies,
                          TensorId tensor) {
  const TensorId root = model.wiring().root_of(tensor);
  const Tensor& stored = model.graph().tensor(root);
  if (const std::optional<NodeGraph::Place> place = model.nodes().places[root]) {
    return chosen(model, strategies, place->node).outputs[place->output];
  }
  const std::vector<Wiring::Read>& reads = model.wiring().reads_of(root);
  if (reads.size() != 1) return replicated(stored.shape, model.devices());
  return chosen(model, strategies, model.node_of(reads[0].reader).value()).inputs[reads[0].input];
}

Sharding describe_sharding(const Model& model, std::span<const Strategy> strategies) {
  std::vector<PlacedOperator> operators;
  for (OperatorId id = 0; id < model.graph().operators().size(); ++id) {
    operators.push_back(describe_operator(model, strategies, id));
  }
  return {LazyList(std::move(operators)),
          {},
          describe_stored(model, strategies, false),
          describe_stored(model, strategies, true)};
}

std::vector<Strategy> recognise_sharding(const Model& model, const Sharding& sharding) {
  const NodeGraph& nodes = model.nodes();
  std::vector<Strategy> strategies(nodes.nodes.size());
  auto reader = sharding.operators.reader();
  for (OperatorId id = 0; id < model.graph().operators().size(); ++id) {
    const Operator& op = model.graph().operators()[id];
    const PlacedOperator& entry = entry_named(model.graph().name_of(op), reader, id);
    const std::optional<NodeId> node = model.node_of(id);
    if (!node) continue;
    strategies[*node] = find_strategy(
        entry, nodes.candidate_list_of(*node).candidates, [&](const Candidate& candidate) {
          return are_described(model, op.outputs, candidate.placement.outputs, entry.outputs) &&
                 are_described(model, op.inputs, candidate.placement.inputs, entry.inputs);
        });
  }
  expect_no_more(sharding.operators, model.graph().operators().size());
  expect_no_more(sharding.losses, 0);
  recognise_stored(model, sharding.tensors, false, strategies);
  recognise_stored(model, sharding.parameters, true, strategies);
  return strategies;
}

}  // namespace shardwright::mindspore
