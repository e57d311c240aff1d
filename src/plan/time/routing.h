#pragma once

#include <span>

#include "cost/time/time_model.h"
#include "partition/mpi/communicator.h"
#include "plan/traffic.h"

// How tensors move under the time model.
namespace shardwright {

struct Routing {
  std::vector<ReshardingPath> routes;
  std::vector<std::uint32_t> routes_by_edge;

  const ReshardingPath& of(EdgeId edge) const { return routes[routes_by_edge[edge]]; }
};

// Collective: the ranks share out the distinct routes.
Routing find_routes(const TimeModel& model, std::span<const Strategy> strategies,
                    const Communicator& ranks);

// Of the edges that have any step.
Traffic describe_traffic(const TimeModel& model, const Routing& routing);

}  // namespace shardwright
