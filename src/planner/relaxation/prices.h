#pragma once

#include <span>
#include <vector>

#include "cost/time/totals.h"

// Lagrange multipliers for one stage, or for a model without stages. They turn its step time, which
// is a maximum, and its memory limit into one sum.
namespace shardwright {

// What a run of blocks needs under one plan.
struct Load {
  Totals totals;
  double state_bytes = 0;  // Weights, gradients and optimizer state.
  // For each micro-batch in flight. Without stages: all else that is alive at the activations'
  // peak.
  double saved_bytes = 0;

  void add(const Load& other, double times = 1);
};

struct Prices {
  double passes = 0;  // The weight of one micro-batch's forward and backward pass.
  // The shares of that weight that go to each pass's traffic in place of its work.
  double forward_traffic_share = 0;
  double backward_traffic_share = 0;
  double update = 0;
  // The weight of all traffic in the overlap window, and that window's length.
  double window_traffic = 0;
  double window_micro_batches = 1;
  double seconds_per_byte = 0;
  double in_flight = 0;  // How often the saved bytes count.

  Totals weights() const;
  double cost_of(const Load& load) const;
  bool is_near(const Prices& other) const;
  bool operator==(const Prices&) const = default;
};

// What the schedule asks of a stage.
struct StageDemand {
  double passes = 1;  // The makespan, in units of the stage's time for one micro-batch.
  double window_micro_batches = 1;
  double window_share = 1;  // Of the makespan.
  double in_flight = 1;
  double memory_limit = 0;
  bool limits_overlap = true;
  bool has_window = true;  // If not, the traffic of the overlap window is left aside.
};

// The stage's step time is the largest of these functions of its totals.
std::vector<Totals> linear_functions_of(const StageDemand& demand);

// The fastest mixture of known plans, as if a block could be shared out among them.
struct Mixture {
  std::vector<double> shares;
  double seconds = 0;   // Any overflow is included at the highest price.
  double overflow = 0;  // As a share of the memory limit.
  // Under these prices no known plan is cheaper than the mixture. So they are the ones to try next,
  // as in Kelley's cutting planes.
  Prices prices;
};

Mixture best_mixture(std::span<const Load> plans, const StageDemand& demand,
                     double most_seconds_per_byte);

}  // namespace shardwright
