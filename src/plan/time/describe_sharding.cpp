#include "plan/time/describe_sharding.h"

#include "plan/time/describer.h"

namespace shardwright {
namespace {

struct ChosenPlan {
  TimeModel model;
  std::vector<Strategy> strategies;
};

LazyList<PlacedOperator> describe_operators(const std::shared_ptr<const ChosenPlan>& plan,
                                            std::size_t first, std::size_t end) {
  return {end - first, [plan, first](ChunkRange range) {
            Describer describe(plan->model);
            return map_range(range, [&](std::size_t index) {
              return describe.operator_in(first + index, plan->strategies);
            });
          }};
}

LazyList<PlacedTensor> describe_holders(const std::shared_ptr<const ChosenPlan>& plan,
                                        NodeRole role) {
  const PackedList holders = holders_of(plan->model.step(), role);
  return {holders.size(), [plan, holders](ChunkRange range) {
            const Describer describe(plan->model);
            return map_range(range, [&](std::size_t index) {
              const NodeId node = holders[index];
              return describe.held(node, plan->model.candidate_of(node, plan->strategies[node]));
            });
          }};
}

}  // namespace

Sharding describe_sharding(const TimeModel& model, std::span<const Strategy> strategies) {
  const auto plan =
      std::make_shared<const ChosenPlan>(ChosenPlan{model, {strategies.begin(), strategies.end()}});
  const std::size_t count = count_operators_before_losses(model.graph());
  return {describe_operators(plan, 0, count),
          describe_operators(plan, count, model.graph().operators().size()),
          describe_holders(plan, NodeRole::tensor), describe_holders(plan, NodeRole::parameter)};
}

}  // namespace shardwright
