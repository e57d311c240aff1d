#pragma once

#include "hardware/cluster.h"
#include "partition/mpi/collective_trial.h"

namespace shardwright {

// Collective. The ranks as a cluster of devices with one thread each. It takes a few seconds.
Cluster measure_cluster(const Communicator& ranks);

struct TimedCollectives {
  double buffer_bytes = 0;
  double seconds = 0;  // For one of each kind.
};

// The latency and rate at which a group of this size would take these two times.
Cluster::Level fit_level(int members, TimedCollectives small, TimedCollectives large);

}  // namespace shardwright
