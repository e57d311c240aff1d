#pragma once

#include "planner/launch/layer_cut_bound.h"

namespace shardwright {

// Looks for good cuts of a recipe under one schedule, by simulating the schedule on the recipe's
// loads. Those leave out a few small buffers and transfers, so the full price of any cuts is at
// least their estimate.
class LayerCutChoice {
 public:
  // The arguments must outlive it.
  LayerCutChoice(const LayerPipeline& pipeline, const ScheduleFacts& facts)
      : pipeline_(pipeline), facts_(facts), count_(pipeline.layers().size()) {}

  // Infinite if the cuts cannot fit.
  double least_seconds_of(const Cuts& cuts) const;
  // Whether all cuts can be simulated in a few milliseconds.
  bool has_few_cuts() const;
  std::vector<Cuts> all_cuts() const;

  // These two aim a little below the memory limit, to leave room for the buffers.
  CutEstimate balanced_cuts() const;
  CutEstimate improved(const CutEstimate& start) const;

 private:
  std::vector<Totals> totals_of(const Cuts& cuts) const;
  double overflow_of(const Cuts& cuts, double limit) const;
  CutEstimate estimate(Cuts cuts) const;
  Cuts cuts_for(std::span<const std::uint32_t> layers_by_stage, bool starts_large) const;

  const LayerPipeline& pipeline_;
  const ScheduleFacts& facts_;
  std::uint32_t count_;
};

}  // namespace shardwright
