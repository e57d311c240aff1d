#include "planner/pipeline/cut_choice.h"

#include <numeric>

namespace shardwright {
namespace {

// The relaxations count only what is saved, and not the buffers of the pass that is running.
constexpr double kMemoryShareLeft = 0.985;

std::vector<double> falling(std::vector<double> values) {
  std::ranges::sort(values, std::greater{});
  return values;
}

}  // namespace

CutChoice::CutChoice(const Schedule& schedule, const CuttingPlanes& planes,
                     const ChainFloors& floors)
    : schedule_(schedule),
      planes_(planes),
      floors_(floors),
      demand_(demand_of(schedule, planes.model().deployment())) {
  demand_.memory_limit *= kMemoryShareLeft;
  for (std::uint32_t stage = 0; stage < schedule.stages; ++stage) {
    moments_.push_back(fullest_moments(schedule, stage));
  }
}

std::uint32_t CutChoice::end_of(const Cuts& cuts, std::uint32_t part) const {
  return end_of_part(cuts, part, floors_.block_count());
}

// Moving a cut shifts the blocks of many stages, but seldom changes what kinds of blocks they have.
const Mixture& CutChoice::mixture_of(const Cuts& cuts, std::uint32_t stage) const {
  std::vector<std::uint32_t> key{stage};
  for (std::uint32_t chunk = 0; chunk < schedule_.chunks; ++chunk) {
    const std::uint32_t part = schedule_.part_of(stage, chunk);
    key.push_back(end_of(cuts, part) - cuts[part]);
    for (std::uint32_t block = cuts[part]; block < end_of(cuts, part); ++block)
      key.push_back(planes_.chain().block_sequences[block]);
  }
  const auto [entry, is_new] = mixtures_.try_emplace(std::move(key));
  if (is_new) entry->second = find_mixture(cuts, stage);
  return entry->second;
}

Mixture CutChoice::find_mixture(const Cuts& cuts, std::uint32_t stage) const {
  std::vector<Load> loads;
  std::vector<double> saved(schedule_.chunks);
  for (const ChainRelaxation& relaxation : planes_.relaxations()) {
    Load& load = loads.emplace_back();
    for (std::uint32_t chunk = 0; chunk < schedule_.chunks; ++chunk) {
      const std::uint32_t part = schedule_.part_of(stage, chunk);
      const Load own = relaxation.load_of(cuts[part], end_of(cuts, part));
      saved[chunk] = own.saved_bytes;
      load.add(own);
    }
    load.saved_bytes = 0;
    for (const Moment& moment : moments_[stage]) {
      load.saved_bytes =
          std::max(load.saved_bytes,
                   std::inner_product(saved.begin(), saved.end(), moment.others_in_flight.begin(),
                                      saved[schedule_.chunk_of(moment.part)]));
    }
  }
  return planes_.mixture_for(loads, demand_);
}

std::vector<double> CutChoice::seconds_by_stage(const Cuts& cuts) const {
  std::vector<double> seconds;
  for (std::uint32_t stage = 0; stage < schedule_.stages; ++stage) {
    const Mixture& mixture = mixture_of(cuts, stage);
    seconds.push_back(seconds_with_penalty(mixture.seconds, mixture.overflow));
  }
  return seconds;
}

// Moves a block from the slowest stage's largest part to a quick stage's smallest.
std::optional<Cuts> CutChoice::better_balanced(const Cuts& cuts) const {
  constexpr std::size_t kMostTargets = 3;
  const std::vector<double> seconds = seconds_by_stage(cuts);
  std::vector<std::uint32_t> stages(schedule_.stages);
  std::iota(stages.begin(), stages.end(), 0);
  std::ranges::stable_sort(stages, {}, [&](std::uint32_t stage) { return seconds[stage]; });
  const auto parts_by_size = [&](std::uint32_t stage) {
    std::vector<std::uint32_t> parts;
    for (std::uint32_t chunk = schedule_.chunks; chunk-- > 0;)
      parts.push_back(schedule_.part_of(stage, chunk));
    std::ranges::stable_sort(parts, {},
                             [&](std::uint32_t part) { return end_of(cuts, part) - cuts[part]; });
    return parts;
  };
  for (std::size_t i = 0; i < std::min(kMostTargets, stages.size() - 1); ++i) {
    std::optional<Cuts> moved =
        with_block_moved(cuts, floors_.block_count(), parts_by_size(stages.back()).back(),
                         parts_by_size(stages[i]).front());
    if (moved && falling(seconds_by_stage(*moved)) < falling(seconds)) return moved;
  }
  return std::nullopt;
}

Cuts CutChoice::balanced_cuts() const {
  const std::vector<double>& before = planes_.relaxations().front().costs_before;
  const std::uint32_t count = schedule_.part_count();
  Cuts cuts{0};
  for (std::uint32_t part = 1; part < count; ++part) {
    const double share = before.back() * part / count;
    auto block = std::ranges::lower_bound(before, share) - before.begin();
    if (block > 0 && share - before[block - 1] < before[block] - share) --block;
    cuts.push_back(
        std::clamp<std::size_t>(block, cuts.back() + 1, floors_.block_count() - (count - part)));
  }
  for (std::size_t move = 0; move < floors_.block_count(); ++move) {
    std::optional<Cuts> better = better_balanced(cuts);
    if (!better) break;
    cuts = std::move(*better);
  }
  return cuts;
}

CutEstimate CutChoice::estimate(Cuts cuts) const {
  std::vector<Totals> parts(cuts.size());
  Objective objective(cuts.size());
  double overflow = 0;
  for (std::uint32_t stage = 0; stage < schedule_.stages; ++stage) {
    const Mixture& mixture = mixture_of(cuts, stage);
    overflow += mixture.overflow;
    for (std::uint32_t chunk = 0; chunk < schedule_.chunks; ++chunk) {
      const std::uint32_t part = schedule_.part_of(stage, chunk);
      parts[part] = floors_.receiving(cuts[part], schedule_, part);
      for (std::size_t i = 0; i < mixture.shares.size(); ++i) {
        parts[part].add(planes_.relaxations()[i].load_of(cuts[part], end_of(cuts, part)).totals,
                        mixture.shares[i]);
      }
      objective[part] = {.send = 1, .send_back = 1};
      objective[part].add(mixture.prices.weights(), 1.0 / schedule_.stages);
    }
  }
  StepTime time = timer_.get([&] { return StepTimer(schedule_); }).time_of(parts);
  return {std::move(cuts), seconds_with_penalty(time.seconds, overflow), std::move(time.critical),
          std::move(objective)};
}

CutEstimate CutChoice::best_cuts() const {
  constexpr std::int64_t kMostMoves = 600;
  return improved_cuts(estimate(balanced_cuts()), schedule_, floors_.block_count(), kMostMoves,
                       [&](Cuts cuts) { return estimate(std::move(cuts)); });
}

}  // namespace shardwright
