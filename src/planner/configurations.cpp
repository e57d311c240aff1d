#include "planner/configurations.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "planner/recipes.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

// An unusual mesh must win by a little for each of its axes, and so must a pipeline, since a person
// has to set them up.
constexpr double kLargestHandicap = 1e-4;
constexpr std::size_t kAxesOfPipeline = MeshCatalogue::kMostAxes + 1;

// A node that has not been looked at counts only if an earlier node stood for it.
bool is_covered(const PlannerNode& node) {
  return node.refusal.empty() &&
         (node.is_bounded() || (node.covers_multiples && node.micro_batches > 1));
}

}  // namespace

std::size_t Configurations::find_or_add(const PlannerNode& node) {
  const auto found = std::ranges::find_if(nodes, [&](const PlannerNode& other) {
    return other.micro_batches == node.micro_batches && other.stages == node.stages &&
           have_same_sizes(other.mesh, node.mesh);
  });
  if (found != nodes.end()) return found - nodes.begin();
  nodes.push_back(node);
  return nodes.size() - 1;
}

bool Configurations::has_pending_tasks() const {
  return std::ranges::any_of(nodes, [](const PlannerNode& node) { return node.task.is_pending(); });
}

std::size_t Configurations::best() const {
  const double handicap = std::min(gap_ / 10, kLargestHandicap);
  const auto rank_of = [&](const PlannerNode& node) {
    const auto axes = static_cast<double>((node.is_usual ? 0 : node.mesh.axis_count()) +
                                          (node.stages > 1 ? kAxesOfPipeline : 0));
    const bool has_one = has_plan(node.best.status);
    const double cost = has_one ? static_cast<double>(node.best.cost) * (1 + handicap * axes) : 0;
    return std::tuple(!is_eligible(node), !node.refusal.empty(), !has_one, cost,
                      !has_one && node.least_peak == kNoMemoryLimit,
                      node.best.status == Status::infeasible, has_one ? 0 : node.least_peak);
  };
  return std::ranges::min_element(nodes, {}, rank_of) - nodes.begin();
}

Cost Configurations::cutoff() const { return cutoff_below(cost_of(nodes[best()].best), gap_); }

Cost Configurations::least_cost_without_stages() const {
  Cost least = kForbidden;
  for (const PlannerNode& other : nodes) {
    if (other.stages == 1) least = std::min(least, cost_of(other.best));
  }
  return least;
}

// A pipeline must not be slower than what a run without stages would find. So the gap lets a
// pipeline rule out only other pipelines.
std::function<Cost(const PlannerNode&)> Configurations::cutoffs() const {
  constexpr double kGapOfComparison = 0.02;
  const Cost unstaged_cost = least_cost_without_stages();
  const Cost comparison = cutoff_below(unstaged_cost, std::max(gap_, kGapOfComparison));
  const Cost staged = cutoff();
  const Cost unstaged =
      std::max(staged, std::min(cutoff_below(unstaged_cost, gap_), cost_of(nodes[best()].best)));
  return [=, this](const PlannerNode& node) {
    if (node.stages > 1) return staged;
    if (needs_stages) return comparison;
    return node.is_usual ? std::max(unstaged, comparison) : unstaged;
  };
}

bool Configurations::is_open(const PlannerNode& node, Cost cutoff) {
  return node.refusal.empty() && node.lower_bound() < std::min(cutoff, cost_of(node.best));
}

Cost Configurations::bound_of_multiples(const PlannerNode& node) const {
  return inherits_bounds ? std::max(node.inherited_bound, node.work_bound) : 0;
}

Solution Configurations::standing() const {
  const PlannerNode& chosen = nodes[best()];
  Cost bound = chosen.lower_bound();
  for (const PlannerNode& node : nodes) {
    if (!is_eligible(node)) continue;
    if (is_covered(node)) bound = std::min(bound, node.lower_bound());
    const bool has_been_tried = is_covered(node) || !node.refusal.empty();
    if (has_been_tried && node.covers_multiples && !node.has_branched)
      bound = std::min(bound, bound_of_multiples(node));
  }
  if (bound == kForbidden) return proved_infeasible(chosen.best.reason);
  if (!has_plan(chosen.best.status)) return only_bound(bound);
  return {bound == chosen.best.cost ? Status::optimal : Status::feasible,
          {},
          chosen.best.cost,
          bound,
          ""};
}

void Configurations::drop_slow_plans() {
  const double slowest = static_cast<double>(cost_of(nodes[best()].best)) *
                         (1 + kLargestHandicap * 2 * kAxesOfPipeline);
  for (PlannerNode& node : nodes) {
    if (!is_eligible(node) || static_cast<double>(node.best.cost) > slowest)
      node.best.strategies = std::vector<Strategy>();  // Assigning {} would keep the memory.
  }
}

std::string Configurations::coverage(const std::map<std::uint32_t, MeshCatalogue>& catalogues,
                                     bool chooses_micro_batches) const {
  const auto is_whole = [&](std::uint32_t stages, const Mesh& mesh) {
    return std::ranges::any_of(nodes, [&](const PlannerNode& node) {
      const bool is_root =
          !chooses_micro_batches || (node.micro_batches == 1 && node.covers_multiples);
      const bool was_tried =
          is_covered(node) || (!node.refusal.empty() && node.has_branched && stages > 1);
      return node.stages == stages && have_same_sizes(node.mesh, mesh) && is_root && was_tried;
    });
  };
  std::size_t axes = MeshCatalogue::kMostAxes;
  bool has_more = false;
  for (const auto& [stages, meshes] : catalogues) {
    if (stages == 1 && needs_stages) continue;
    std::size_t whole = 0;
    while (!meshes.do_names_matter() && whole < axes &&
           std::ranges::all_of(meshes.with_axes(whole + 1), std::bind_front(is_whole, stages))) {
      ++whole;
    }
    axes = whole;
    has_more = has_more || meshes.has_meshes_of_more_axes();
  }
  if (axes == MeshCatalogue::kMostAxes) {
    return has_more ? fmt::format("every mesh of up to {} axes", axes) : "every mesh";
  }
  const auto listed = std::ranges::count_if(nodes, [&](const PlannerNode& node) {
    return is_eligible(node) && node.refusal.empty() && node.is_bounded() &&
           (axes < 2 || node.mesh.axis_count() > axes);
  });
  std::string others = listed == 1 ? "the one listed configuration"
                                   : fmt::format("the {} listed configurations", listed);
  if (axes < 2) return others;
  return listed == 0 ? "every mesh of up to 2 axes"
                     : fmt::format("every mesh of up to 2 axes, and {} with 3", others);
}

std::vector<RankedConfiguration> Configurations::ranked() const {
  const PlannerNode& chosen = nodes[best()];
  std::vector<RankedConfiguration> list;
  for (const PlannerNode& node : nodes) {
    if (&node != &chosen && !node.is_bounded() && node.refusal.empty()) continue;
    const auto has_same_refusal = [&](const RankedConfiguration& other) {
      return other.mesh == node.mesh.to_string() && other.stages == node.stages &&
             other.refusal == node.refusal;
    };
    if (!node.refusal.empty() && std::ranges::any_of(list, has_same_refusal)) continue;
    const Cost bound = node.best.status == Status::infeasible ? 0 : node.lower_bound();
    list.push_back({node.mesh.to_string(), node.micro_batches,
                    bound == cost_of(node.best) ? Status::optimal : node.best.status,
                    static_cast<double>(node.best.cost) * kSecondsPerCost,
                    static_cast<double>(bound) * kSecondsPerCost, &node == &chosen, node.refusal,
                    node.stages});
  }
  std::ranges::stable_sort(list, {}, [](const RankedConfiguration& one) {
    return std::tuple(!one.is_chosen, !one.refusal.empty(), !has_plan(one.status),
                      one.status == Status::infeasible,
                      has_plan(one.status) ? one.cost : one.lower_bound);
  });
  return list;
}

std::vector<UniformPlan> Configurations::best_baselines() const {
  std::vector<UniformPlan> baselines;
  for (const PlannerNode& node : nodes) {
    for (const UniformPlan& baseline : node.baselines) {
      const auto known = std::ranges::find(baselines, baseline.name, &UniformPlan::name);
      if (known == baselines.end()) {
        baselines.push_back(baseline);
        continue;
      }
      // Among those that do not fit, a plainer one says more than one that is a little smaller.
      const Bytes peak = baseline.breakdown.peak_memory();
      const bool is_notable = baseline.fits || peak + peak / 20 < known->breakdown.peak_memory();
      if (is_notable && is_better(baseline, *known)) *known = baseline;
    }
  }
  return baselines;
}

}  // namespace shardwright
