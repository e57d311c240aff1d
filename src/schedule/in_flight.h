#pragma once

#include <vector>

#include "schedule/schedule.h"

namespace shardwright {

// A micro-batch is in flight in a part from its forward pass to the end of its backward pass. The
// part keeps its activations for that long.

// A stage while it runs a forward or a backward pass of one of its parts.
struct Moment {
  std::uint32_t part = 0;
  Pass pass = Pass::forward;
  std::vector<std::int64_t> others_in_flight;  // By chunk, without the micro-batch that runs.
};

// A few of the stage's moments, in their order. Whatever the sizes of its parts, its memory peaks
// at one of them.
std::vector<Moment> fullest_moments(const Schedule& schedule, std::uint32_t stage);

// The micro-batches in flight in each chunk, at the moment when the emptiest chunk has the most. A
// bound on the stage's memory that counts these loses least if the parts turn out unequal.
std::vector<std::int64_t> most_even_in_flight(const Schedule& schedule, std::uint32_t stage);

}  // namespace shardwright
