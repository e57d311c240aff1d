#pragma once

#include <span>
#include <vector>

#include "cost/strategies/node_choice.h"
#include "cost/time/time_model.h"
#include "partition/mpi/communicator.h"

// Sums over a plan that need no live ranges. Those that take ranks are collective.
namespace shardwright {

// In the order of their first nodes.
std::vector<NodeChoice> count_choices(const TimeModel& model, std::span<const Strategy> strategies,
                                      const Communicator& ranks);

std::int64_t count_recomputed_layers(const TimeModel& model, std::span<const Strategy> strategies);

// A plan's plain sum as the search counts it, without stages: on the fastest paths, with each term
// rounded down.
Cost rounded_cost_of(const TimeModel& model, std::span<const Strategy> strategies,
                     const Communicator& ranks = {});

}  // namespace shardwright
