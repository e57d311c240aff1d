#pragma once

#include <boost/container/small_vector.hpp>
#include <limits>

#include "base/lazy.h"
#include "planner/pipeline/chain_floors.h"
#include "planner/pipeline/cut_moves.h"
#include "planner/pipeline/path_lengths.h"
#include "planner/pipeline/schedule_planes.h"

namespace shardwright {

// What is known of one schedule's times, whatever the cuts. The arguments must outlive it.
struct ScheduleFloors {
  ScheduleFloors(const Schedule& given, const CuttingPlanes& cutting_planes,
                 const ChainFloors& chain_floors);

  Schedule schedule;
  const ChainFloors& floors;
  SchedulePlanes planes;
  // By part.
  std::vector<std::vector<LongPath>> paths;
  std::vector<Totals> least_sends_before{1};
  Lazy<ScheduleSimulation> simulation;
};

// The parts from `first` up to, but without, `end`. The cuts at both ends are known.
struct UnplacedParts {
  std::uint32_t first = 0;
  std::uint32_t end = 0;
};

// What each stage may cost if a step time is to be reached with a makespan in one range. Each part
// that is placed uses up some of that, and tightens the limits by the long paths through it.
class StageLimits {
 public:
  struct Stage {
    // What the stage's unplaced blocks may cost under one plane.
    double room_on(std::size_t plane) const { return limits[plane] - costs[plane]; }
    void rule_out() { limits[0] = -std::numeric_limits<double>::infinity(); }

    // By plane: the cost of the parts that are placed and the least surcharges of the others, less
    // the worth of the stage's memory. The paths so far allow each cost to be as high as its limit.
    boost::container::small_vector<double, 12> costs;
    boost::container::small_vector<double, 12> limits;
    double capacity = 0;  // Of its unplaced parts, in usual blocks.
  };

  // `cuts` ends with the number of blocks, and the caller moves them as it places parts. Both
  // references must outlive the limits.
  StageLimits(const ScheduleFloors& known, const Cuts& cuts, double step_seconds,
              double shortest_makespan, double longest_makespan);

  // Before any part is placed: false if no cuts can keep to the limits.
  bool can_pack_all() const;
  // Whether the remaining blocks might fit in the remaining parts. It is a quick test.
  bool can_pack(UnplacedParts left) const { return can_pack(left, 1); }
  // False if the part's blocks are too many for its stage, and so are any more.
  bool might_fit(std::uint32_t part) const;
  // Adds the part to its stage. Returns false if that is too much for the stage.
  bool add_to_stage(std::uint32_t part);
  // To save a part's stage before the part is added, and to restore it.
  Stage& stage_of(std::uint32_t part) { return stages_[schedule_.stage_of(part)]; }
  // With all parts placed, a simulation finds longer paths than the closed forms do.
  bool is_critical_path_too_long() const;

 private:
  const Prices& prices_of(std::size_t plane) const { return planes_[plane].relaxation->prices; }
  double makespan_weight(std::size_t plane) const;
  double most_for_end_of_step(std::size_t plane) const;
  void add_budgets(std::size_t plane);

  double seconds_for(std::size_t plane, double cost) const;
  double cost_of_part(std::size_t plane, std::uint32_t part) const;
  double surcharge_of(std::size_t plane, std::uint32_t part) const;
  BlockSeconds seconds_of_parts(std::uint32_t first_part, std::uint32_t end_part,
                                std::size_t first_block, std::size_t end_block) const;
  BlockSeconds seconds_of_chunks(std::uint32_t stage, std::uint32_t first, std::uint32_t end) const;
  double seconds_of_stage(std::uint32_t stage) const;
  double sends_on(const LongPath& path, std::uint32_t part) const;

  void limit_stage(std::uint32_t stage, double count, double other_seconds);
  void limit_later_chunks(std::uint32_t part, double count, double earlier_count,
                          double other_seconds);
  void follow_paths(std::uint32_t part, std::uint32_t first_placed);

  bool has_room(const Stage& stage) const;
  double capacity_up_to(std::uint32_t part) const;
  bool can_pack(UnplacedParts left, std::size_t plane_count) const;

  const ScheduleFloors& known_;
  const Schedule& schedule_;
  const std::vector<SchedulePlanes::Plane>& planes_;
  const Cuts& cuts_;
  double step_seconds_;
  double shortest_makespan_;
  double makespan_;  // The longest.
  std::vector<Stage> stages_;
  // By plane and part: the least surcharges, less the worth of the budgets, of the earlier parts.
  std::vector<std::vector<double>> offsets_before_;
};

}  // namespace shardwright
