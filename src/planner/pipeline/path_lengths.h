#pragma once

#include <algorithm>

#include "cost/time/totals.h"
#include "schedule/long_paths.h"
#include "schedule/simulation.h"

// The least length of a path through a schedule, when only lower bounds on its items are known.
namespace shardwright {

inline double least_of(const PassCounts& counts) {
  return std::min({counts.forward, counts.backward, counts.weight_gradient});
}

// What some blocks take at least for one micro-batch: in all, and in each pass.
struct BlockSeconds {
  double all = 0;
  Totals passes = {};

  // On a path with these counts, not counting `excluded` runs of all passes. A recomputed layer
  // finds its weights' gradients in its backward pass, even if the schedule splits that.
  double on_path(const PassCounts& counts, double excluded = 0) const {
    const double least = least_of(counts);
    const double backward = counts.backward - least;
    return (least - excluded) * all + (counts.forward - least) * passes.forward +
           backward * passes.backward +
           std::min(counts.weight_gradient - least, backward) * passes.weight_gradient;
  }
};

// What a pipeline with known cuts takes at least for one micro-batch.
struct PipelineFloors {
  std::vector<BlockSeconds> parts;
  std::vector<Totals> sends;  // To each part.
  // A stage may need more than the sum of its parts, since they share its memory.
  std::vector<double> stages;
};

// Finds the critical path at likely times, and bounds its length at any times above the floors.
double least_makespan(const Schedule& schedule, const ScheduleSimulation& simulation,
                      const PipelineFloors& floors);

}  // namespace shardwright
