#include "planner/relaxation/prices.h"

#include <algorithm>
#include <cmath>

#include "planner/relaxation/simplex.h"

namespace shardwright {
namespace {

// A stage's step time is the largest of eight linear functions: each pass takes as long as its work
// or its traffic, and the traffic of the overlap window does or does not fit in it.
std::size_t piece_count(const StageDemand& demand) {
  if (!demand.limits_overlap) return 1;
  return demand.has_window ? 8 : 4;
}

Prices piece(std::size_t index, const StageDemand& demand) {
  const auto bit = [&](int place) { return static_cast<double>(index >> place & 1U); };
  return {.passes = demand.passes * (1 - bit(2) * demand.window_share),
          .forward_traffic_share = bit(0),
          .backward_traffic_share = bit(1),
          .update = 1,
          .window_traffic = bit(2),
          .window_micro_batches = demand.window_micro_batches};
}

Prices mean_of_pieces(std::span<const double> shares, const StageDemand& demand) {
  Prices mean{.update = 1, .window_micro_batches = demand.window_micro_batches};
  double left = 1;
  for (std::size_t index = shares.size(); index-- > 0;) {
    const double share = index == 0 ? left : std::clamp(shares[index], 0.0, left);
    const Prices one = piece(index, demand);
    left -= share;
    mean.passes += share * one.passes;
    mean.forward_traffic_share += share * one.passes * one.forward_traffic_share;
    mean.backward_traffic_share += share * one.passes * one.backward_traffic_share;
    mean.window_traffic += share * one.window_traffic;
  }
  if (mean.passes == 0) return mean;
  mean.forward_traffic_share = std::min(mean.forward_traffic_share / mean.passes, 1.0);
  mean.backward_traffic_share = std::min(mean.backward_traffic_share / mean.passes, 1.0);
  return mean;
}

}  // namespace

void Load::add(const Load& other, double times) {
  totals.add(other.totals, times);
  state_bytes += times * other.state_bytes;
  saved_bytes += times * other.saved_bytes;
}

Totals Prices::weights() const {
  const double window = window_traffic * window_micro_batches;
  return {.forward = passes * (1 - forward_traffic_share),
          .backward = passes * (1 - backward_traffic_share),
          .weight_gradient = passes * (1 - backward_traffic_share),
          .forward_traffic = passes * forward_traffic_share + window,
          .backward_traffic = passes * backward_traffic_share + window,
          .update = update,
          .step_traffic = window_traffic};
}

double Prices::cost_of(const Load& load) const {
  return weighted_sum(weights(), load.totals) +
         seconds_per_byte * (load.state_bytes + in_flight * load.saved_bytes);
}

bool Prices::is_near(const Prices& other) const {
  constexpr double kNear = 0.1;
  const auto is_near_in_ratio = [&](double one, double another) {
    return std::abs(one - another) <= kNear * std::max(one, another);
  };
  const bool suits_window =
      window_traffic == 0 || (window_micro_batches <= other.window_micro_batches &&
                              is_near_in_ratio(window_micro_batches, other.window_micro_batches));
  return update == other.update && suits_window && is_near_in_ratio(passes, other.passes) &&
         is_near_in_ratio(forward_traffic_share, other.forward_traffic_share) &&
         is_near_in_ratio(backward_traffic_share, other.backward_traffic_share) &&
         is_near_in_ratio(window_traffic, other.window_traffic) &&
         is_near_in_ratio(seconds_per_byte, other.seconds_per_byte) &&
         is_near_in_ratio(seconds_per_byte * in_flight, other.seconds_per_byte * other.in_flight);
}

std::vector<Totals> linear_functions_of(const StageDemand& demand) {
  std::vector<Totals> functions;
  for (std::size_t i = 0; i < piece_count(demand); ++i)
    functions.push_back(piece(i, demand).weights());
  return functions;
}

// The linear program finds the prices under which the cheapest known plan is dearest. Its variables
// are the shares of the pieces, the price of the whole memory limit, and that plan's cost.
Mixture best_mixture(std::span<const Load> plans, const StageDemand& demand,
                     double most_seconds_per_byte) {
  constexpr double kTieBreak = 1e-9;  // In favour of the plain sum and of free memory.
  const std::size_t pieces = piece_count(demand);
  const double unit = std::max(piece(0, demand).cost_of(plans.front()), 1e-30);
  const auto overflow_of = [&](const Load& plan) {
    return (plan.state_bytes + demand.in_flight * plan.saved_bytes) / demand.memory_limit - 1;
  };
  LinearProgram program{std::vector(pieces + 2, -kTieBreak)};
  program.gains.front() = 0;
  program.gains.back() = 1;
  for (const Load& plan : plans) {
    std::vector<double>& row = program.rows.emplace_back();
    for (std::size_t i = 0; i < pieces; ++i) row.push_back(-piece(i, demand).cost_of(plan) / unit);
    row.insert(row.end(), {-overflow_of(plan), 1});
    program.limits.push_back(0);
  }
  program.rows.emplace_back(pieces, 1).resize(pieces + 2);
  program.rows.emplace_back(pieces + 2)[pieces] = 1;
  program.limits.insert(program.limits.end(),
                        {1, most_seconds_per_byte * demand.memory_limit / unit});

  const LinearSolution solution = maximise(program);
  Mixture mixture{solution.duals, unit * solution.values.back(), solution.duals.back(),
                  mean_of_pieces(std::span(solution.values).first(pieces), demand)};
  mixture.shares.resize(plans.size());
  mixture.prices.seconds_per_byte = unit * solution.values[pieces] / demand.memory_limit;
  mixture.prices.in_flight = mixture.prices.seconds_per_byte > 0 ? demand.in_flight : 0;
  return mixture;
}

}  // namespace shardwright
