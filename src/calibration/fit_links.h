#pragma once

#include <optional>
#include <span>

#include "calibration/measurement.h"
#include "hardware/cluster.h"
#include "layout/resharding.h"

namespace shardwright {

// One line of nccl-tests' output.
struct TimedCollective {
  std::optional<Collective> collective;  // Absent for a send.
  std::int64_t devices = 0;
  std::int64_t hosts = 0;
  double bytes = 0;
  double seconds = 0;
};

// The cluster has two levels: nodes, and a network.
double predicted_seconds(const TimedCollective& timed, const Cluster& cluster);

struct FittedLinks {
  Cluster cluster;
  Errors errors;  // Of each half of the measurements, under a fit to the other half.
  Errors base_errors;
};

// Fits the rates and latencies of the base's two levels, and the time to launch a collective. A
// level that no measurement crosses keeps its numbers. Needs two measurements.
FittedLinks fit_links(const Cluster& base, std::span<const TimedCollective> measurements);

}  // namespace shardwright
