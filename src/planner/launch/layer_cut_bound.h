#pragma once

#include "planner/launch/layer_pipeline.h"

namespace shardwright {

// A lower bound on the step time of a recipe under one schedule, wherever it is cut.
//
// A step time leaves so much for the makespan. The long paths of the schedule turn that into the
// most work for each stage, and the memory limit into the most layers. The time is ruled out if the
// stages cannot then take all layers, or if even their best shares make the mean path too long.
class LayerCutBound {
 public:
  // The arguments must outlive it.
  LayerCutBound(const LayerPipeline& pipeline, const ScheduleFacts& facts);

  bool rules_out(double step_seconds) const;
  // Infinite if no cuts fit in memory. With one chunk, `cuts` get those that give the bound.
  double least_seconds(Cuts* cuts = nullptr) const;

  // What each stage takes for a micro-batch without any layer, and the most usual layers that it
  // has memory for.
  double fixed_seconds_of(std::uint32_t stage) const { return stages_[stage].fixed_seconds; }
  double most_layers_of(std::uint32_t stage) const { return stages_[stage].most_layers; }

 private:
  struct Stage {
    double fixed_seconds = 0;
    double earlier_seconds = 0;  // The least for the parts before its first one, on a path.
    double least_layers = 0;
    double most_layers = 0;
  };

  Stage limits_of(std::uint32_t stage) const;
  double step_seconds_for(double makespan) const;
  bool rules_out_makespan(double makespan) const;
  double least_makespan_by_shares() const;
  double least_makespan_by_parts(Cuts& cuts) const;

  const LayerPipeline& pipeline_;
  const ScheduleFacts& facts_;
  std::vector<Stage> stages_;
};

}  // namespace shardwright
