#pragma once

#include <span>
#include <vector>

#include "cost/time/time_model.h"
#include "planner/pipeline/layer_cuts.h"
#include "planner/relaxation/prices.h"

namespace shardwright {

// What the embedding, a layer or the head needs on each device of its stage.
struct LayerLoad : Load {
  double backward_bytes = 0;  // The most that its backward pass holds, beside what was saved.
  double received_bytes = 0;  // What is sent to a part that begins with it.
  bool sends_gradient_back = false;

  // Of one micro-batch.
  double seconds() const { return totals.forward + totals.backward + totals.weight_gradient; }
};

// The loads under one recipe. Wherever the model is cut, its parts need at least their sums.
struct LayerLoads {
  std::vector<LayerLoad> layers;  // As in LayerCuts::starts(), so with the embedding and the head.
  Load tied_weights = {};         // The head's copies, if the embedding is on another stage.

  // Adds the times and the memory.
  void add(const LayerLoads& other);
};

// The model must have stages, and must not be cut.
LayerLoads loads_of_plan(const TimeModel& model, const LayerCuts& cuts,
                         std::span<const Strategy> strategies);

}  // namespace shardwright
