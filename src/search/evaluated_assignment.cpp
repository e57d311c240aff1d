#include "search/evaluated_assignment.h"

#include "problem/evaluate.h"

namespace shardwright {

EvaluatedAssignment evaluate_assignment(const SearchSpace& space, Assignment strategies) {
  const Regions& regions = space.regions;
  std::vector<Profile> memory(regions.parts().size());
  const auto cost_of = [&](std::size_t index) {
    Evaluation part = evaluate(regions.parts()[index].problem, strategies[index]);
    memory[index] = std::move(part.memory);
    return part.cost + kViolation * part.forbidden_count;
  };
  WideCost cost = cost_of(regions.separator_index());
  for (const WideCost share : regions.gather(cost_of)) cost += share;

  Profile excess(space.headroom.size());
  const auto add = [&](const Profile& used) {
    std::ranges::transform(excess, used, excess.begin(), std::plus{});
  };
  std::for_each(memory.begin(), memory.end() - 1, add);
  regions.communicator().all_reduce_sum(excess);
  add(memory.back());
  std::ranges::transform(excess, space.headroom, excess.begin(), std::minus{});
  return {std::move(strategies), cost, std::move(excess)};
}

}  // namespace shardwright
