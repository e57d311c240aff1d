#pragma once

#include "planner/relaxation/cutting_planes.h"

namespace shardwright {

// What each relaxation says that blocks cost in the parts of one schedule. That depends on how many
// micro-batches a part has in flight, and on whether its input is sent.
class SchedulePlanes {
 public:
  // One relaxation as this schedule uses it.
  struct Plane {
    // What some blocks cost in a part that has this `share` of the relaxation's micro-batches in
    // flight, or more.
    double cost_of(std::size_t first_block, std::size_t end_block, double share) const;
    double surcharge_of(std::size_t block, bool is_sent) const;

    const ChainRelaxation* relaxation = nullptr;
    const ChainRelaxation* state_only = nullptr;
    // By part.
    std::vector<double> shares = {};
    std::vector<double> least_surcharges = {};
    std::vector<double> least_shares_so_far = {};  // Of the parts up to and with that one.
    // What a usual block costs in any of the stage's parts up to and with that one.
    std::vector<double> usual_costs = {};
  };

  // The cutting planes must outlive it.
  SchedulePlanes(const Schedule& schedule, const CuttingPlanes& planes);

  // Takes in the relaxations that have been added since the last call.
  void update();
  const std::vector<Plane>& all() const { return planes_; }
  // By block. A usual block is about as costly as the model's commonest layer, under every plane.
  const std::vector<std::int64_t>& usual_count_before() const { return usual_count_before_; }

  const StageDemand& demand() const { return demand_; }
  double in_flight_in(std::uint32_t part) const { return in_flight_[part]; }
  bool is_sent_to(std::uint32_t part) const;
  // The range of blocks that a part can begin with.
  std::pair<std::size_t, std::size_t> first_blocks_of(std::uint32_t part) const;

 private:
  Plane plane_for(const ChainRelaxation& relaxation) const;
  void find_usual_blocks();
  void price_usual_blocks(std::span<const std::size_t> usual, Plane& plane) const;

  Schedule schedule_;
  const CuttingPlanes& cutting_planes_;
  StageDemand demand_;
  std::vector<double> in_flight_;  // By part.
  std::size_t relaxation_count_ = 0;
  std::vector<Plane> planes_;
  std::vector<std::int64_t> usual_count_before_;
};

}  // namespace shardwright
