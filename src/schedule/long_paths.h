#pragma once

#include <vector>

#include "schedule/schedule.h"

namespace shardwright {

// How often each pass of a part lies on a path. Unless the schedule splits the backward pass, the
// last two are equal.
struct PassCounts {
  double forward = 0;
  double backward = 0;
  double weight_gradient = 0;
};

// A chain of items that cannot overlap, so its length is a lower bound on the makespan. It follows
// the first micro-batch to one part, stays mostly on that part's stage, and leaves it at the end.
// The counts add up, and a part that the path passes through brings its sends along.
struct LongPath {
  PassCounts before = {};       // For every part before that one.
  PassCounts own_earlier = {};  // For the stage's parts before that one.
  PassCounts own = {};          // For that part, and the stage's later ones.
  PassCounts after = {};        // For every later part.
};

// The paths through `part` that are the longest if the parts are about equal. Unlike a critical
// path they have a closed form, so they can bound a pipeline whose cuts are still open.
std::vector<LongPath> long_paths_through(const Schedule& schedule, std::uint32_t part);

}  // namespace shardwright
