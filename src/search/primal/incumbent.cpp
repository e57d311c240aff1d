#include "search/primal/incumbent.h"

#include <utility>

#include "search/primal/selection.h"

namespace shardwright {
namespace {

// Collective. The sum of every node's and edge's largest allowed cost. No plan costs more, so a
// lower bound above this proves that there is no plan.
WideCost cost_ceiling(const SearchSpace& space) {
  return space.sum_over_parts([&](std::size_t index) {
    const Problem& problem = space.parts[index].problem();
    std::vector<Cost> largest(problem.tables.size());
    for (TableId id = 0; id < largest.size(); ++id) {
      for (const Cost cost : problem.tables[id]) {
        if (cost != kForbidden) largest[id] = std::max(largest[id], cost);
      }
    }
    WideCost total = 0;
    for (const TableId costs : problem.node_costs) total += largest[costs];
    for (const Edge& edge : problem.edges) total += largest[edge.costs];
    return total;
  });
}

}  // namespace

Incumbent::Incumbent(const SearchSpace& space)
    : space_(&space), cost_ceiling_(cost_ceiling(space)) {}

void Incumbent::combine_with(const EvaluatedAssignment& other, const MemoryPrices& prices) {
  if (other.is_plan() && (!plan_ || other.cost < plan_->cost)) {
    const std::optional<EvaluatedAssignment> former = std::exchange(plan_, other);
    if (former) take_from(former->strategies, prices);
  } else if (plan_) {
    take_from(other.strategies, prices);
  }
}

void Incumbent::persist(const ArchiveGroup& group) {
  if (!group.has("plan", plan_)) return;
  plan_->persist(group);
  group.expect(plan_->is_plan() && plan_->cost >= 0 && plan_->cost <= cost_ceiling_, "plan");
}

void Incumbent::merge(Assignment other) {
  // With equal prices at all time points, a component's memory is judged by size and duration
  // alone.
  const MemoryPrices even(std::vector<double>(space_->headroom.size(), 1));
  combine_with(evaluate_assignment(*space_, std::move(other)), even);
}

void Incumbent::take_from(const Assignment& other, const MemoryPrices& prices) {
  const PartitionCrossover crossover(space_->regions, plan_->strategies, other);
  crossover.apply(select_within_limit(crossover.components(), plan_->excess, prices), *plan_);
}

}  // namespace shardwright
