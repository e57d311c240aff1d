#pragma once

#include <optional>

#include <vector>

#include "partition/regions/regions.h"
#include "problem/profile.h"
#include "problem/solution.h"
#include "search/deadline.h"
#include "search/presolve/presolve.h"
#include "search/presolve/substitution.h"

namespace shardwright {

// The two results without a plan: proved infeasible, and stopped before any plan was found.
Solution nothing_works();
Solution nothing_found();

struct PresolveSettings {
  std::optional<RegionId> region_count;
  bool is_enabled = true;
  // If presolve leaves a problem smaller than this, in nodes, edges and table entries, it is
  // gathered on every rank, presolved as a whole and cut anew. The threshold is several times
  // higher if the regions have wide boundaries.
  std::size_t largest_gathered_size = 8'000'000;
};

// A problem that was built in regions and then presolved, with what postsolve needs to map a plan
// back to the source's nodes.
class PresolvedProblem {
 public:
  // Collective.
  PresolvedProblem(Regions built, const PresolveSettings& settings, bool drop_dominated,
                   const Communicator& all_ranks, const Deadline& deadline);

  // Totals over the regions of all ranks.
  const PresolveCounts& counts() const { return counts_; }

  // The search's final result, if presolve has ruled out every plan or run out of time. If it is
  // set, regions(), headroom() and restore() must not be used.
  const std::optional<Solution>& verdict() const { return verdict_; }

  // The presolved regions. A small problem without a good cut is one region, which every rank
  // holds.
  const Regions& regions() const { return levels_.back().regions; }
  // The bytes that the regions' memory terms may use at each time point. This takes the place of
  // the parts' own `memory_limit`.
  const Profile& headroom() const { return headroom_; }

  // Collective. Postsolve: maps an assignment of regions() to a strategy for each source node.
  std::vector<Strategy> restore(Assignment assignment) const;

 private:
  // Each level after the first is cut from the assembled regions of the one before.
  struct Level {
    Regions regions;
    std::vector<std::vector<Substitution>> histories;  // Presolve's steps, for each owned region.
  };

  void add_level(Regions regions);
  void presolve_whole(const PresolveSettings& settings);
  bool is_whole() const { return regions().region_count() == 1; }
  bool should_gather(const PresolveSettings& settings) const;
  Problem release_level();
  void tighten();
  void shrink();
  std::size_t size() const;

  bool drop_dominated_;
  Communicator all_ranks_;
  const Deadline& deadline_;
  std::vector<Level> levels_;
  Profile headroom_;
  PresolveCounts counts_;
  std::optional<Solution> verdict_;
};

}  // namespace shardwright
