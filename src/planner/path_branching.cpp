#include "planner/path_branching.h"

#include <algorithm>
#include <map>
#include <utility>

#include "plan/time/accountant.h"
#include "planner/formulation.h"
#include "planner/real_cost.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

class PathBranching {
 public:
  PathBranching(const TimeModel& model, const Objective& objective, Solution best,
                const SearchSettings& settings, const Communicator& ranks)
      : model_(model),
        objective_(objective),
        settings_(settings),
        ranks_(ranks),
        best_(std::move(best)) {}

  Solution run(const Solution& relaxed) {
    constexpr int kMostBranches = 24;
    // Where many edges are in doubt, branching gets nowhere, and this search finds the better plan.
    search_within({.others = {.has_only_fastest = true}});
    split({}, relaxed, best_.lower_bound);
    for (int count = 0; count < kMostBranches && !open_.empty() &&
                        open_.begin()->first < cutoff() && !settings_.deadline.has_passed(ranks_);
         ++count) {
      const auto branch = open_.extract(open_.begin());
      const Solution solution = search_within(branch.mapped());
      split(branch.mapped(), solution, std::max(branch.key(), bound_of(solution)));
    }
    const Cost bound =
        std::min({best_.cost, leaf_bound_, open_.empty() ? kForbidden : open_.begin()->first});
    return combined(best_, only_bound(bound));
  }

 private:
  Cost cutoff() const { return cutoff_below(best_.cost, settings_.gap); }

  Solution search_within(const PeakRanges& ranges) {
    constexpr std::int64_t kDefaultRounds = 256;
    const Budget budget{settings_.rounds.value_or(kDefaultRounds), settings_.gap, cutoff()};
    Solution solution = Formulation(model_, {.objective = objective_, .peak_ranges = ranges})
                            .solve(budget, settings_, ranks_)
                            .solution;
    best_ = with_finding(model_, std::move(best_), without_bound(solution), ranks_);
    return solution;
  }

  // Branches on the path whose buffers the tables understate most. In one branch its buffers are
  // smaller than they are now, and in the other they count in full.
  void split(const PeakRanges& ranges, const Solution& solution, Cost bound) {
    EdgePath chosen;
    Bytes peak = 0;
    Bytes most_hidden = 0;
    if (has_plan(solution.status) && solution.cost < cutoff()) {
      const Accountant accountant(model_, solution.strategies, ranks_);
      for (const EdgePath& path : accountant.slower_paths().at_overflows) {
        const StepGraph::Link& edge = model_.step().edges[path.edge];
        const EdgeCosts& costs = model_.edge_costs(edge.kind);
        const Strategy source = solution.strategies[edge.source];
        const Strategy reader = solution.strategies[edge.reader];
        const PeakRange& range = ranges.of(path.edge);
        const Bytes real = costs.at(source, reader, range.most).bytes_of(path.buffer);
        const Bytes hidden = real - costs.bound_at(source, reader, range).bytes_of(path.buffer);
        if (hidden <= most_hidden) continue;
        chosen = path;
        peak = real;
        most_hidden = hidden;
      }
    }
    if (most_hidden == 0) {
      leaf_bound_ = std::min(leaf_bound_, bound);
      return;
    }
    open_.emplace(bound, ranges)->second.by_edge[chosen.edge].least[chosen.buffer] = peak;
    open_.emplace(bound, ranges)->second.by_edge[chosen.edge].most[chosen.buffer] = peak - 1;
  }

  const TimeModel& model_;
  const Objective& objective_;
  const SearchSettings& settings_;
  const Communicator& ranks_;
  Solution best_;
  std::multimap<Cost, PeakRanges> open_;  // By lower bound.
  Cost leaf_bound_ = kForbidden;          // The least bound of the branches that are not split.
};

}  // namespace

Solution branch_on_paths(const TimeModel& model, const Objective& objective,
                         const Solution& relaxed, Solution best, const SearchSettings& settings,
                         const Communicator& ranks) {
  if (!is_gap_due_to_tables(relaxed, best, settings.gap) ||
      Accountant(model, relaxed.strategies, ranks).slower_paths().limits.empty()) {
    return best;
  }
  return PathBranching(model, objective, std::move(best), settings, ranks).run(relaxed);
}

}  // namespace shardwright
