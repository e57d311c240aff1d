#pragma once

#include <list>

#include "planner/pipeline/cut_choice.h"
#include "planner/task_context.h"

namespace shardwright {

// Bounds all schedules and cuts of one configuration. It takes turns: it finds the cuts with the
// lowest bound, and adds a relaxation at the prices of the stage that those cuts load most.
class StagedBound {
 public:
  // The arguments must outlive it.
  StagedBound(CuttingPlanes& planes, const ChainFloors& floors, std::span<const Schedule> schedules,
              const TaskContext& context);

  // Collective. `known` is a bound already. The result is at most `cutoff`, or else `known`.
  Cost run(Cost known, Cost cutoff, CutSearch::Effort effort);

  // The schedules that the bound has not ruled out.
  std::vector<Schedule> open_schedules() const;

 private:
  struct Lowest {
    double seconds = 0;
    const CutSearch* search = nullptr;
    std::optional<Cuts> cuts = {};
  };

  Lowest find_lowest(double known_seconds, double cutoff_seconds, double precision);
  std::vector<Load> loads_of(const CutSearch& search, const Cuts& cuts, std::uint32_t stage,
                             double in_flight) const;
  Mixture mixture_for(std::span<const Load> loads, StageDemand demand, double cutoff_seconds) const;
  std::optional<Prices> next_prices(const Lowest& lowest, double cutoff_seconds) const;

  CuttingPlanes& planes_;
  const ChainFloors& floors_;
  const TaskContext& context_;
  std::list<CutSearch> open_;
  CutSearch::Effort effort_ = CutSearch::Effort::quick;
};

// No step is this long, so a cut search that rules it out has found that nothing fits.
inline constexpr double kEndlessSeconds = 1e9;

inline double seconds_of_cutoff(Cost cutoff) {
  return cutoff == kForbidden ? kEndlessSeconds : static_cast<double>(cutoff) * kSecondsPerCost;
}

}  // namespace shardwright
