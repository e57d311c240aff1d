#pragma once

#include <functional>
#include <optional>
#include <set>

#include "planner/pipeline/stage_limits.h"

namespace shardwright {

// Proves that no cuts let one schedule reach a step time, or finds cuts that might.
//
// A target step time is split into the makespan and what is left for the end of the step. With that
// and the memory limit as budgets, each relaxation gives a least time for any stage. The long paths
// of the schedule turn those into a least makespan. A depth-first search places the parts one
// by one, and backs off once a path is too long or the remaining blocks cannot be
// packed into the remaining stages.
class CutSearch {
 public:
  enum class Effort : std::uint8_t { quick, thorough };

  struct Verdict {
    bool is_ruled_out = false;
    std::optional<Cuts> cuts = {};  // Absent if the search gave up, too.
  };

  // The first relaxation must price nothing but the passes of one micro-batch. The arguments must
  // outlive the search, and relaxations may be added meanwhile.
  CutSearch(const Schedule& schedule, const CuttingPlanes& planes, const ChainFloors& floors)
      : known_(schedule, planes, floors) {}

  const Schedule& schedule() const { return known_.schedule; }
  // How many micro-batches the bound takes the part to have in flight.
  double in_flight_in(std::uint32_t part) const { return known_.planes.in_flight_in(part); }

  Verdict test(double step_seconds, Effort effort);
  // All cuts that are not ruled out. Returns nothing if there may be more than `most_cuts`.
  std::optional<std::set<Cuts>> list(double step_seconds, std::size_t most_cuts);

 private:
  class Descent;

  std::int64_t most_steps(Effort effort) const;
  // Calls `visit(least, most)` for narrow ranges of makespans that cannot be ruled out as a whole,
  // until it returns false. Returns false in that case.
  bool for_open_makespans(double step_seconds, double least, double most,
                          const std::function<bool(double, double)>& visit) const;

  ScheduleFloors known_;
};

}  // namespace shardwright
