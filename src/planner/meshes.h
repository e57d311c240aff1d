#pragma once

#include <vector>

#include "cost/time/time_model.h"

// The meshes and the numbers of micro-batches that are worth a try.
namespace shardwright {

// The likeliest comes first. `model` may be on any mesh.
std::vector<Mesh> sensible_meshes(std::int64_t devices, const TimeModel& model);

// The multiples of `count` by a prime that still divide the batch. So from 1 they lead to all its
// divisors.
std::vector<std::int64_t> next_micro_batch_counts(std::int64_t batch, std::int64_t count);

// A device's share of the weights, their gradients and the optimizer's state, if none has a copy.
Bytes least_state_bytes(const TimeModel& model);

}  // namespace shardwright
