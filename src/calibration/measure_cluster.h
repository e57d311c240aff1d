#pragma once

#include "hardware/cluster.h"
#include "partition/mpi/collective_benchmark.h"

namespace shardwright {

// Collective. Measures the ranks, and describes them as a cluster in which each rank is one
// single-threaded device. It takes a few seconds.
Cluster measure_cluster(const Communicator& ranks);

struct TimedCollectives {
  double buffer_bytes = 0;
  double seconds = 0;  // For one collective of each of the four kinds, in all.
};

// Fits a link's latency and bandwidth to two timings, of a small buffer and of a large one, in a
// group of `members` ranks.
Cluster::Level fit_level(int members, TimedCollectives small, TimedCollectives large);

}  // namespace shardwright
