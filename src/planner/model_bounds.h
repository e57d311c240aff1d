#pragma once

#include "cost/time/time_model.h"

// Facts that follow from a model's graph and options, without any search.
namespace shardwright {

// The bytes of all weights, their gradients and the optimizer's state, with no copies.
Bytes state_bytes(const TimeModel& model);

// True if, on any mesh and without a memory limit, no multiple of a number of micro-batches is
// faster than that number. `model` gives the graph, with one micro-batch; `deployment` the options.
bool more_micro_batches_never_help(const TimeModel& model, const Deployment& deployment);

// The arithmetic of the forward and backward passes, spread evenly. No plan on so many devices is
// faster.
double least_seconds_of(const TimeModel& model, std::int64_t devices);

}  // namespace shardwright
