#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/figures.h"
#include "schedule/simulation.h"

namespace shardwright {

// What follows from a plan's cuts and schedule. Bytes are those of one device.
struct PipelineFigures {
  struct Part {
    PartActivities seconds;  // For one micro-batch.
    std::string first_operator = {};
    // Only layers that the graph names are counted.
    std::int64_t layers = 0;
    std::int64_t recomputed_layers = 0;
    std::optional<std::uint64_t> first_layer = {};
    // The tensors that come from the part before, including those that it only hands on.
    std::vector<std::string> receives = {};
  };

  struct Stage {
    MemoryByKind memory{};  // At the stage's own peak.
    // In a whole step: within the stage's mesh, to its neighbours in the pipeline, and to the
    // stages that share a weight with it.
    std::array<double, kCollectiveCount> bytes_sent{};
    double bytes_handed_on = 0;
    double bytes_for_shared_weights = 0;
    double busy_seconds = 0;  // In the passes of all micro-batches.
    double update_seconds = 0;

    Bytes peak_memory() const { return std::reduce(memory.begin(), memory.end()); }
  };

  std::vector<Part> parts;
  std::vector<Stage> stages;
  double makespan_seconds = 0;
};

}  // namespace shardwright
