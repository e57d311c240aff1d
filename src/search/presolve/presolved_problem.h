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

// The answers without a plan.
Solution nothing_works();
Solution nothing_found();

struct PresolveSettings {
  std::optional<RegionId> region_count;
  bool is_enabled = true;
  // A problem that presolve leaves smaller than this, in nodes, edges and table entries, is
  // gathered on every rank, presolved as a whole and cut anew. One whose regions have wide
  // boundaries may be several times as large.
  std::size_t largest_gathered_size = 8'000'000;
};

// A problem built in regions and presolved, and the way back to the nodes of its source.
class PresolvedProblem {
 public:
  // Collective.
  PresolvedProblem(Regions built, const PresolveSettings& settings, bool drop_dominated,
                   const Communicator& all_ranks, const Deadline& deadline);

  // Over the regions of all ranks.
  const PresolveCounts& counts() const { return counts_; }

  // The answer, if presolve has ruled out every plan or run out of time. Nothing else may then be
  // asked.
  const std::optional<Solution>& verdict() const { return verdict_; }

  // They may be this rank's alone: a small problem that does not come apart well is left whole.
  const Regions& regions() const { return levels_.back().regions; }
  // What the regions' memory terms may use at each step. It replaces their own limit.
  const Profile& headroom() const { return headroom_; }

  // Collective. The strategies of the source's nodes.
  std::vector<Strategy> restore(Assignment assignment) const;

 private:
  // Each level after the first is cut from the assembled regions of the one before.
  struct Level {
    Regions regions;
    std::vector<std::vector<Substitution>> histories;  // For each owned region.
  };

  void add_level(Regions regions);
  void presolve_whole(const PresolveSettings& settings);
  bool is_whole() const { return regions().region_count() == 1; }
  bool should_gather(const PresolveSettings& settings) const;
  Problem retire_level();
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
