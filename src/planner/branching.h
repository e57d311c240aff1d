#pragma once

#include <optional>

#include "planner/configuration_space.h"

namespace shardwright {

// Decides what the planner does next. Its decisions depend on the nodes alone, and not on ranks,
// threads or time.
//
// Every node that might beat the best plan is bounded, and those whose estimates beat it get a
// dive. Then more meshes come in. Once there are no more, the nodes that are still open are
// searched.
class Branching {
 public:
  // The arguments must outlive it.
  Branching(const PlannerInput& input, const ConfigurationSpace& space,
            std::optional<std::int64_t> most_rounds);

  // Hands out the next batch of tasks, adding nodes as needed. None may be pending.
  void assign_tasks(Configurations& tree) const;
  // The node to search in depth once no tasks are left, if any is worth that.
  std::optional<std::size_t> next_to_search(const Configurations& tree,
                                            std::optional<std::size_t> current) const;

 private:
  void assign_dives(Configurations& tree) const;
  void assign_bounds(Configurations& tree) const;
  void assign_baselines(Configurations& tree) const;
  void assign_searches(Configurations& tree) const;

  const PlannerInput& input_;
  const ConfigurationSpace& space_;
  std::int64_t most_rounds_;
};

}  // namespace shardwright
