#pragma once

#include <span>

#include "base/tally.h"
#include "cost/time/slower_paths.h"
#include "cost/time/time_model.h"
#include "partition/mpi/communicator.h"
#include "plan/traffic.h"

namespace shardwright {

// The resharding path of each edge of a plan under the time model.
struct Routing {
  SlowerPaths slower;
  std::vector<ReshardingPath> paths = {};        // Each distinct path once.
  std::vector<Tally::Class> edges_by_path = {};  // The first edge of each, and how many take it.
  PackedList paths_by_edge = {};

  const ReshardingPath& of(EdgeId edge) const { return paths[paths_by_edge[edge]]; }
};

// Collective. The ranks share out the distinct paths.
Routing find_paths(const TimeModel& model, std::span<const Strategy> strategies, SlowerPaths slower,
                   const Communicator& ranks);

// Lists the edges on which anything is resharded.
Traffic describe_traffic(const TimeModel& model, const Routing& routing);

}  // namespace shardwright
