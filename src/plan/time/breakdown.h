#pragma once

#include <array>
#include <span>

#include "cost/time/time_model.h"
#include "partition/mpi/communicator.h"

namespace shardwright {

using MemoryByKind = std::array<Bytes, kMemoryKindCount>;

// Where a step's predicted time and a device's memory go.
struct Breakdown {
  double model_flops = 0;  // On all devices, without anything that is computed twice.
  double compute_seconds = 0;
  double communication_seconds = 0;                   // That compute does not hide.
  std::array<double, kCollectiveCount> bytes_sent{};  // By each device.
  MemoryByKind memory{};                              // At the fullest step.

  double seconds() const { return compute_seconds + communication_seconds; }
  Bytes peak_memory() const;
};

double per_second(std::int64_t count_per_step, const Breakdown& breakdown);
// As a share of the devices' peak rate on 16-bit elements.
double flops_utilisation(const Breakdown& breakdown, const Deployment& deployment);

// Collective. From the unrounded model, without the search's tables.
Breakdown break_down(const TimeModel& model, std::span<const Strategy> strategies,
                     const Communicator& ranks = {});

// Collective. The steps are cut into up to 256 equal runs, and each is given by its fullest.
std::vector<MemoryByKind> memory_over_step(const TimeModel& model,
                                           std::span<const Strategy> strategies,
                                           const Communicator& ranks);

// A tensor, or the operator that holds some.
struct Holder {
  std::string name;
  Bytes bytes = 0;
};

// The few that take the most room at the fullest step.
std::vector<Holder> largest_at_peak(const TimeModel& model, std::span<const Strategy> strategies);

}  // namespace shardwright
