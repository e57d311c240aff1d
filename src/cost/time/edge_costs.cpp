#include "cost/time/edge_costs.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include "cost/limits.h"

namespace shardwright {
namespace {

// Lower bounds on the time and the peak of the paths from one layout to each other one.
class PathBounds {
 public:
  PathBounds(const ReshardingPlanner& planner, LayoutId start, Bytes least_peak, Bytes most_peak,
             bool allows_slower_paths)
      : fastest_(planner.fastest_from(start, most_peak)),
        smallest_(allows_slower_paths ? planner.smallest_from(start) : planner.fastest_from(start)),
        least_peak_(least_peak) {}

  Resharding to(LayoutId end) const {
    return bound_from((*fastest_)[end], (*smallest_)[end].peak_bytes, least_peak_);
  }

  // The same for a single path, without finding those to all other layouts.
  static Resharding between(const ReshardingPlanner& planner, LayoutId start, LayoutId end,
                            Bytes least_peak, Bytes most_peak, bool allows_slower_paths) {
    const Bytes smallest_peak = allows_slower_paths ? planner.least_peak_between(start, end)
                                                    : planner.between(start, end).peak_bytes;
    return bound_from(planner.between(start, end, most_peak), smallest_peak, least_peak);
  }

 private:
  // The time of the fastest path with the peak of the smallest.
  static Resharding bound_from(Resharding fastest, Bytes smallest_peak, Bytes least_peak) {
    fastest.peak_bytes = std::max(smallest_peak, least_peak);
    return fastest;
  }

  ReshardingPlanner::Paths fastest_;
  ReshardingPlanner::Paths smallest_;
  Bytes least_peak_;
};

}  // namespace

EdgeCosts::EdgeCosts(const EdgeKind& kind, const Operand& as_read, const Deployment& deployment,
                     const ReshardingPlanner& values, const ReshardingPlanner& gradients,
                     std::span<const Candidate> sources, std::span<const Candidate> readers)
    : kind_(kind),
      as_read_(&as_read),
      micro_batches_(deployment.micro_batches),
      exposed_share_(exposed_share_of(as_read, deployment)),
      allows_slower_paths_(deployment.rules().allows_slower_paths),
      values_(&values),
      gradients_(&gradients) {
  const auto end_of = [&](const Candidate& candidate, std::uint32_t operand) {
    const Port& port = candidate.ports[operand];
    static_assert(kMostCandidates <= std::numeric_limits<std::uint16_t>::max());
    return End{static_cast<std::uint16_t>(values.id_of(port.value)),
               static_cast<std::uint16_t>(gradients.id_of(port.gradient)), candidate.is_recomputed};
  };
  sources_.reserve(sources.size());
  readers_.reserve(readers.size());
  for (const Candidate& one : sources) sources_.push_back(end_of(one, kind.source_operand));
  for (const Candidate& one : readers) readers_.push_back(end_of(one, kind.reader_operand));
}

bool EdgeCosts::runs_again(bool is_recomputed) const {
  return is_recomputed || (as_read_->is_weight && as_read_->is_kept) || kind_.regathers;
}

// The gradient of a weight that is stored as it is used adds up in place.
bool EdgeCosts::reduces_once(End from, End to) const {
  return as_read_->is_weight && from.value == to.value;
}

std::int64_t EdgeCosts::forward_count(End to) const {
  return micro_batches_ * (runs_again(to.is_recomputed) ? 2 : 1);
}

std::int64_t EdgeCosts::backward_count(End from, End to) const {
  return reduces_once(from, to) ? 1 : micro_batches_;
}

EdgeTraffic EdgeCosts::traffic_of(const Entry& entry) const {
  const double once = entry.reduces_once ? entry.gradient_seconds : 0;
  const double backward =
      (runs_again(entry.is_recomputed) ? entry.value_seconds : 0) + (entry.gradient_seconds - once);
  return {entry.value_seconds, backward, once};
}

Totals EdgeTraffic::totals_under(double exposed_share) const {
  return {.forward = exposed_share * forward,
          .backward = exposed_share * backward,
          .forward_traffic = forward,
          .backward_traffic = backward,
          .update = exposed_share * once,
          .step_traffic = std::max(1 - exposed_share, 0.0) * once};
}

EdgeCosts::Rates EdgeCosts::rates_under(const Totals& weights) const {
  const auto rate = [&](const Entry& entry) { return weighted_sum(weights, totals_of(entry)); };
  return {{rate({.value_seconds = 1}), rate({.is_recomputed = true, .value_seconds = 1})},
          {rate({.gradient_seconds = 1}), rate({.reduces_once = true, .gradient_seconds = 1})}};
}

EdgeCosts::Entry EdgeCosts::entry_of(End from, End to, const Resharding& forward,
                                     const Resharding& backward) const {
  if (std::isinf(forward.seconds + backward.seconds) ||
      (kind_.must_match && from.value != to.value) ||
      (kind_.is_within_layer && from.is_recomputed != to.is_recomputed)) {
    return {std::numeric_limits<double>::infinity()};
  }
  return {exposed_share_ * (static_cast<double>(forward_count(to)) * forward.seconds +
                            static_cast<double>(backward_count(from, to)) * backward.seconds),
          {forward.peak_bytes, forward.copy_bytes, backward.peak_bytes},
          to.is_recomputed,
          reduces_once(from, to),
          forward.seconds,
          backward.seconds};
}

void EdgeCosts::for_each_among(std::span<const Strategy> sources, std::span<const Strategy> readers,
                               const PeakRange& range, const auto& visit) const {
  const bool has_gradient = as_read_->has_gradient;
  const bool allows_slower = allows_slower_paths(range);
  std::vector<PathBounds> backward;
  for (std::size_t i = 0; has_gradient && i < readers.size(); ++i) {
    backward.emplace_back(*gradients_, readers_[readers[i]].gradient, range.least.gradient,
                          range.most.gradient, allows_slower);
  }
  for (const Strategy source : sources) {
    const End from = sources_[source];
    const PathBounds forward(*values_, from.value, range.least.value, range.most.value,
                             allows_slower);
    for (std::size_t i = 0; i < readers.size(); ++i) {
      const End to = readers_[readers[i]];
      visit(entry_of(from, to, forward.to(to.value),
                     has_gradient ? backward[i].to(from.gradient) : Resharding()));
    }
  }
}

std::vector<EdgeCosts::Entry> EdgeCosts::among(std::span<const Strategy> sources,
                                               std::span<const Strategy> readers,
                                               const PeakRange& range) const {
  std::vector<Entry> entries;
  entries.reserve(sources.size() * readers.size());
  for_each_among(sources, readers, range, [&](const Entry& entry) { entries.push_back(entry); });
  return entries;
}

EdgeCosts::Entry EdgeCosts::bound_at(Strategy source, Strategy reader,
                                     const PeakRange& range) const {
  const End from = sources_[source];
  const End to = readers_[reader];
  const bool allows_slower = allows_slower_paths(range);
  return entry_of(from, to,
                  PathBounds::between(*values_, from.value, to.value, range.least.value,
                                      range.most.value, allows_slower),
                  as_read_->has_gradient ? PathBounds::between(*gradients_, to.gradient,
                                                               from.gradient, range.least.gradient,
                                                               range.most.gradient, allows_slower)
                                         : Resharding());
}

// Inlining all calls keeps each entry in registers.
[[gnu::flatten]] void EdgeCosts::write_table(std::span<const Strategy> sources,
                                             std::span<const Strategy> readers,
                                             const PeakRange& range, const Rates& rates,
                                             PathTimesCache& paths, double* table) const {
  const auto write = [rates, &table](const Entry& entry) { *table++ = rates.seconds_of(entry); };
  if (!range.has_only_fastest) return for_each_among(sources, readers, range, write);
  std::vector<LayoutId> values;
  std::vector<LayoutId> gradients;
  for (const Strategy source : sources) values.push_back(sources_[source].value);
  for (const Strategy reader : readers) gradients.push_back(readers_[reader].gradient);
  const PathTimes& forward = paths.of(*values_, std::move(values));
  const PathTimes* backward =
      as_read_->has_gradient ? &paths.of(*gradients_, std::move(gradients)) : nullptr;
  for (const Strategy source : sources) {
    const End from = sources_[source];
    for (const Strategy reader : readers) {
      const End to = readers_[reader];
      write(entry_of(
          from, to, forward.between(from.value, to.value),
          backward != nullptr ? backward->between(to.gradient, from.gradient) : Resharding()));
    }
  }
}

EdgeCosts::Entry EdgeCosts::at(Strategy source, Strategy reader, PathPeaks limits) const {
  const End from = sources_[source];
  const End to = readers_[reader];
  return entry_of(from, to, values_->between(from.value, to.value, limits.value),
                  as_read_->has_gradient
                      ? gradients_->between(to.gradient, from.gradient, limits.gradient)
                      : Resharding());
}

std::array<EdgeCosts::RepeatedResharding, 2> EdgeCosts::reshardings(Strategy source,
                                                                    Strategy reader,
                                                                    PathPeaks limits) const {
  const End from = sources_[source];
  const End to = readers_[reader];
  return {
      RepeatedResharding{values_->transfers(from.value, to.value, limits.value), forward_count(to)},
      as_read_->has_gradient
          ? RepeatedResharding{gradients_->transfers(to.gradient, from.gradient, limits.gradient),
                               backward_count(from, to)}
          : RepeatedResharding()};
}

std::vector<PlannedStep> EdgeCosts::value_steps(Strategy source, Strategy reader,
                                                PathPeaks limits) const {
  return values_->steps(sources_[source].value, readers_[reader].value, limits.value);
}

std::vector<PlannedStep> EdgeCosts::gradient_steps(Strategy source, Strategy reader,
                                                   PathPeaks limits) const {
  if (!as_read_->has_gradient) return {};
  return gradients_->steps(readers_[reader].gradient, sources_[source].gradient, limits.gradient);
}

}  // namespace shardwright
