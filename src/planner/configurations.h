#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "planner/meshes.h"
#include "planner/planner_node.h"

namespace shardwright {

// The nodes of the planner's branch and bound, and what they prove together. All ranks hold the
// same, and nothing here communicates.
class Configurations {
 public:
  explicit Configurations(double gap) : gap_(gap) {}

  double gap() const { return gap_; }

  std::vector<PlannerNode> nodes;
  // True if more micro-batches never help this model, other than to fit in memory.
  bool inherits_bounds = false;
  // True if the user asked for stages. The nodes without any are then only there for comparison.
  bool needs_stages = false;
  bool is_eligible(const PlannerNode& node) const { return node.stages > 1 || !needs_stages; }

  // The node of this configuration, which is added if it is new.
  std::size_t find_or_add(const PlannerNode& node);
  bool has_pending_tasks() const;

  // The node with the best plan. If there is no plan: the node that comes nearest to fitting.
  std::size_t best() const;
  // A bound this high shows that a configuration cannot beat the best plan by more than the gap.
  Cost cutoff() const;
  // The same, unless the node may give the plan without stages that a pipeline is compared with.
  std::function<Cost(const PlannerNode&)> cutoffs() const;
  Cost least_cost_without_stages() const;
  static bool is_open(const PlannerNode& node, Cost cutoff);
  bool is_exhausted(const PlannerNode& node) const { return node.settled_to_gap <= gap_; }
  // A bound on all multiples of the node's micro-batches.
  Cost bound_of_multiples(const PlannerNode& node) const;
  // The best plan's cost, with the least bound of all nodes that have one. It has no strategies.
  Solution standing() const;
  // Frees the strategies of the plans that are too slow to be chosen.
  void drop_slow_plans();

  // Names the meshes for which standing() holds. The catalogues are by number of stages.
  std::string coverage(const std::map<std::uint32_t, MeshCatalogue>& catalogues,
                       bool chooses_micro_batches) const;
  // The nodes that have a bound or were refused, the best first.
  std::vector<RankedConfiguration> ranked() const;
  // For each name, the best baseline of all configurations.
  std::vector<UniformPlan> best_baselines() const;

 private:
  double gap_;
};

}  // namespace shardwright
