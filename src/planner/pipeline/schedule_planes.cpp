#include "planner/pipeline/schedule_planes.h"

#include <cmath>

#include "schedule/in_flight.h"

namespace shardwright {

SchedulePlanes::SchedulePlanes(const Schedule& schedule, const CuttingPlanes& planes)
    : schedule_(schedule),
      cutting_planes_(planes),
      demand_(demand_of(schedule, planes.model().deployment())) {
  in_flight_.resize(schedule.part_count());
  for (std::uint32_t stage = 0; stage < schedule.stages; ++stage) {
    const std::vector<std::int64_t> counts = most_even_in_flight(schedule, stage);
    for (std::uint32_t chunk = 0; chunk < schedule.chunks; ++chunk) {
      in_flight_[schedule.part_of(stage, chunk)] = static_cast<double>(counts[chunk]);
    }
  }
}

bool SchedulePlanes::is_sent_to(std::uint32_t part) const {
  return part > 0 && schedule_.stage_of(part - 1) != schedule_.stage_of(part);
}

std::pair<std::size_t, std::size_t> SchedulePlanes::first_blocks_of(std::uint32_t part) const {
  return {part, part == 0
                    ? 1
                    : cutting_planes_.chain().block_count() - (schedule_.part_count() - part) + 1};
}

double SchedulePlanes::Plane::cost_of(std::size_t first_block, std::size_t end_block,
                                      double share) const {
  const auto under = [&](const ChainRelaxation& one) {
    return one.costs_before[end_block] - one.costs_before[first_block];
  };
  return share * under(*relaxation) + (1 - share) * under(*state_only);
}

double SchedulePlanes::Plane::surcharge_of(std::size_t block, bool is_sent) const {
  const auto surcharges =
      is_sent ? &ChainRelaxation::surcharges_if_sent : &ChainRelaxation::surcharges_if_local;
  return std::min((relaxation->*surcharges)[block], (state_only->*surcharges)[block]);
}

SchedulePlanes::Plane SchedulePlanes::plane_for(const ChainRelaxation& relaxation) const {
  Plane plane{&relaxation, &cutting_planes_.state_only_of(relaxation)};
  double least_share = 1;
  for (std::uint32_t part = 0; part < schedule_.part_count(); ++part) {
    plane.shares.push_back(in_flight_[part] /
                           std::max(in_flight_[part], relaxation.prices.in_flight));
    least_share = std::min(least_share, plane.shares.back());
    plane.least_shares_so_far.push_back(least_share);
    double least = std::numeric_limits<double>::infinity();
    for (auto [block, end] = first_blocks_of(part); block < end; ++block) {
      least = std::min(least, plane.surcharge_of(block, is_sent_to(part)));
    }
    plane.least_surcharges.push_back(least);
  }
  return plane;
}

void SchedulePlanes::update() {
  const std::span<const ChainRelaxation> relaxations = cutting_planes_.relaxations();
  if (std::exchange(relaxation_count_, relaxations.size()) == relaxations.size()) return;
  planes_.clear();
  for (const ChainRelaxation& relaxation : relaxations) {
    const Prices& prices = relaxation.prices;
    // A plane for a longer overlap window counts more traffic than this schedule's window holds.
    if (prices.window_traffic > 0 && prices.window_micro_batches > demand_.window_micro_batches)
      continue;
    // The plane that a state-only relaxation came with is at least as strong.
    std::erase_if(planes_, [&](const Plane& plane) {
      return plane.relaxation == &cutting_planes_.state_only_of(relaxation);
    });
    planes_.push_back(plane_for(relaxation));
  }
  find_usual_blocks();
}

void SchedulePlanes::find_usual_blocks() {
  constexpr double kNearly = 0.95;
  const BlockChain& chain = cutting_planes_.chain();
  std::vector<double> by_sequence(chain.sequences.size());
  std::size_t commonest = 0;
  for (std::size_t block = 0; block < chain.block_count(); ++block) {
    const double sum = by_sequence[chain.block_sequences[block]] +=
        planes_[0].cost_of(block, block + 1, 1);
    if (sum >= by_sequence[chain.block_sequences[commonest]]) commonest = block;
  }
  std::vector<std::size_t> usual;
  usual_count_before_ = {0};
  for (std::size_t block = 0; block < chain.block_count(); ++block) {
    const auto is_nearly_as_costly = [&](const Plane& plane) {
      return plane.cost_of(block, block + 1, 1) >=
             kNearly * plane.cost_of(commonest, commonest + 1, 1);
    };
    if (block == commonest || std::ranges::all_of(planes_, is_nearly_as_costly))
      usual.push_back(block);
    usual_count_before_.push_back(std::ssize(usual));
  }
  for (Plane& plane : planes_) price_usual_blocks(usual, plane);
}

void SchedulePlanes::price_usual_blocks(std::span<const std::size_t> usual, Plane& plane) const {
  const auto least_at = [&](double share) {
    double least = std::numeric_limits<double>::infinity();
    for (const std::size_t block : usual)
      least = std::min(least, plane.cost_of(block, block + 1, share));
    return least;
  };
  const double state_only = least_at(0);
  const double full = least_at(1);
  std::vector<double> least_shares(schedule_.stages, 1);
  for (std::uint32_t part = 0; part < schedule_.part_count(); ++part) {
    double& share = least_shares[schedule_.stage_of(part)];
    share = std::min(share, plane.shares[part]);
    plane.usual_costs.push_back(std::lerp(state_only, full, share));
  }
}

}  // namespace shardwright
