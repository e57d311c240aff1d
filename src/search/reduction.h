#pragma once

#include <optional>
#include <string>
#include <vector>

#include "partition/regions.h"
#include "problem/profile.h"
#include "search/substitution.h"

namespace shardwright {

inline constexpr const char* kNothingWorks =
    "every choice of strategies is forbidden or passes the memory limit";

// Tests change these to reach, with small problems, the paths that large ones take.
struct ReductionSettings {
  std::optional<RegionId> region_count;
  bool presolve = true;
  // A problem that presolve leaves smaller than this, in nodes, edges and table entries, is
  // gathered on every rank, presolved as a whole and cut anew.
  std::size_t largest_gathered_size = 8'000'000;
};

// A problem built in regions and presolved, and the way back to the nodes of its source.
class Reduction {
 public:
  // Collective.
  Reduction(Regions built, const ReductionSettings& settings);

  // Why no plan exists, if presolve has proved that. Nothing else may then be asked.
  const std::optional<std::string>& infeasibility() const { return infeasibility_; }

  // They may be this rank's alone: a small problem that does not come apart well is left whole.
  const Regions& regions() const { return stages_.back().regions; }
  // What the regions' memory terms may use at each step. It replaces their own limit.
  const Profile& headroom() const { return headroom_; }

  // Collective. The strategies of the source's nodes.
  std::vector<Strategy> restore(Assignment assignment) const;

 private:
  // Each stage after the first is cut from the assembled regions of the one before.
  struct Stage {
    Regions regions;
    std::vector<std::vector<Substitution>> histories;  // For each owned region.
  };

  void add_stage(Regions regions);
  void presolve_whole(const ReductionSettings& settings);
  void tighten();
  void shrink();
  std::size_t size() const;

  std::vector<Stage> stages_;
  Profile headroom_;
  std::optional<std::string> infeasibility_;
};

}  // namespace shardwright
