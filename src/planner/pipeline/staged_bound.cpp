#include "planner/pipeline/staged_bound.h"

#include <cmath>

#include "planner/real_cost.h"

namespace shardwright {

StagedBound::StagedBound(CuttingPlanes& planes, const ChainFloors& floors,
                         std::span<const Schedule> schedules, const TaskContext& context)
    : planes_(planes), floors_(floors), context_(context) {
  for (const Schedule& schedule : schedules) open_.emplace_back(schedule, planes, floors);
}

std::vector<Schedule> StagedBound::open_schedules() const {
  std::vector<Schedule> schedules;
  for (const CutSearch& search : open_) schedules.push_back(search.schedule());
  return schedules;
}

// Only a schedule that is not ruled out at the lowest bound so far needs a bisection. It moves to
// the front, since it is likely to be the lowest next time too.
StagedBound::Lowest StagedBound::find_lowest(double known_seconds, double cutoff_seconds,
                                             double precision) {
  Lowest lowest{cutoff_seconds};
  for (auto next = open_.begin(); next != open_.end() && lowest.seconds > known_seconds;) {
    const auto search = next++;
    CutSearch::Verdict verdict = search->test(lowest.seconds, effort_);
    if (verdict.is_ruled_out) {
      if (lowest.search == nullptr) open_.erase(search);
      continue;
    }
    double high = lowest.seconds;
    lowest = {known_seconds, &*search, std::move(verdict.cuts)};
    while (high > (1 + precision) * lowest.seconds + kSecondsPerCost) {
      const double low = std::max(lowest.seconds, kSecondsPerCost);
      const double middle = std::min(std::sqrt(low * high), 2 * low);
      verdict = search->test(middle, effort_);
      (verdict.is_ruled_out ? lowest.seconds : high) = middle;
      if (!verdict.is_ruled_out) lowest.cuts = std::move(verdict.cuts);
    }
    open_.splice(open_.begin(), open_, search);
  }
  return lowest;
}

// As the cut search counts it: where a part has fewer than `in_flight` micro-batches in flight, the
// missing share of it runs the plan for which activations are free.
std::vector<Load> StagedBound::loads_of(const CutSearch& search, const Cuts& cuts,
                                        std::uint32_t stage, double in_flight) const {
  std::vector<Load> loads;
  for (const ChainRelaxation& relaxation : planes_.relaxations()) {
    Load& load = loads.emplace_back();
    for (std::uint32_t chunk = 0; chunk < search.schedule().chunks; ++chunk) {
      const std::uint32_t part = search.schedule().part_of(stage, chunk);
      const double share = std::min(search.in_flight_in(part) / in_flight, 1.0);
      Load rest = planes_.state_only_of(relaxation).load_of(cuts[part], cuts[part + 1]);
      rest.saved_bytes = 0;
      load.add(relaxation.load_of(cuts[part], cuts[part + 1]), share);
      load.add(rest, 1 - share);
    }
  }
  return loads;
}

// Each schedule has an overlap window of its own. Prices that leave it aside serve all schedules,
// so they are better if they promise to reach the cutoff.
Mixture StagedBound::mixture_for(std::span<const Load> loads, StageDemand demand,
                                 double cutoff_seconds) const {
  Mixture with_window = planes_.mixture_for(loads, demand);
  if (with_window.prices.window_traffic == 0 || with_window.seconds < cutoff_seconds)
    return with_window;
  demand.has_window = false;
  Mixture without = planes_.mixture_for(loads, demand);
  return without.seconds >= cutoff_seconds ? without : with_window;
}

std::optional<Prices> StagedBound::next_prices(const Lowest& lowest, double cutoff_seconds) const {
  const Schedule& schedule = lowest.search->schedule();
  Cuts cuts = lowest.cuts ? *lowest.cuts : CutChoice(schedule, planes_, floors_).balanced_cuts();
  cuts.push_back(floors_.block_count());
  std::set<std::pair<std::uint32_t, double>> stages_and_counts;
  for (std::uint32_t part = 0; part < schedule.part_count(); ++part) {
    stages_and_counts.emplace(schedule.stage_of(part), lowest.search->in_flight_in(part));
  }
  StageDemand demand = demand_of(schedule, planes_.model().deployment());
  // The longest paths run a stage once for each micro-batch, and count the bubble apart.
  const double passes_with_bubble =
      std::exchange(demand.passes, static_cast<double>(schedule.micro_batches));
  std::optional<Prices> best;
  double most_seconds = lowest.seconds * demand.passes / passes_with_bubble;
  for (const auto& [stage, in_flight] : stages_and_counts) {
    demand.in_flight = in_flight;
    const Mixture mixture =
        mixture_for(loads_of(*lowest.search, cuts, stage, in_flight), demand, cutoff_seconds);
    const Prices prices = planes_.next_prices(mixture, demand);
    const bool is_known =
        std::ranges::any_of(planes_.relaxations(),
                            [&](const ChainRelaxation& one) { return one.prices.is_near(prices); });
    if (is_known || mixture.seconds <= most_seconds) continue;
    most_seconds = mixture.seconds;
    best = prices;
  }
  return best;
}

Cost StagedBound::run(Cost known, Cost cutoff, CutSearch::Effort effort) {
  constexpr int kMostRelaxations = 12;
  constexpr int kMostIdle = 4;  // Relaxations in a row that the cut search can make no use of.
  constexpr double kCoarse = 0.01;
  constexpr double kFine = 0.001;
  const double cutoff_seconds = seconds_of_cutoff(cutoff);
  double seconds = static_cast<double>(known) * kSecondsPerCost;
  effort_ = effort;
  int idle_count = 0;
  for (int count = 0; seconds < cutoff_seconds && !context_.is_out_of_time(); ++count) {
    const Lowest lowest = find_lowest(seconds, cutoff_seconds, kCoarse);
    idle_count = lowest.seconds > seconds || lowest.cuts ? 0 : idle_count + 1;
    seconds = lowest.seconds;
    if (lowest.search == nullptr) break;
    const std::optional<Prices> prices = next_prices(lowest, cutoff_seconds);
    if (prices && count < kMostRelaxations && idle_count < kMostIdle && planes_.add(*prices))
      continue;
    seconds = find_lowest(seconds, cutoff_seconds, kFine).seconds;
    break;
  }
  open_.remove_if(
      [&](CutSearch& search) { return search.test(cutoff_seconds, effort_).is_ruled_out; });
  return open_.empty() ? std::max(known, cutoff) : std::max(known, cost_of_seconds(seconds));
}

}  // namespace shardwright
