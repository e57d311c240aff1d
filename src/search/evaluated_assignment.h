#pragma once

#include "problem/profile.h"
#include "search/archive_group.h"
#include "search/search_space.h"

namespace shardwright {

// The cost that each forbidden node or edge adds to an assignment. It exceeds all allowed costs
// together, so an assignment with fewer violations is always cheaper.
inline constexpr WideCost kViolation = WideCost{1} << 96;

// A strategy for every node, with the total cost and memory over all ranks. It is a plan only if
// nothing in it is forbidden and it fits in memory.
struct EvaluatedAssignment {
  Assignment strategies;
  WideCost cost = 0;
  Profile excess;  // Memory used minus headroom, at each time point. Above zero it overflows.

  bool is_allowed() const { return cost < kViolation; }
  bool is_plan() const { return is_allowed() && peak_of(excess) <= 0; }

  void persist(const ArchiveGroup& group) {
    group.assignment("strategies", strategies);
    group.number("cost", cost);
    group.by_time_point("excess", excess);
  }
};

// Collective.
EvaluatedAssignment evaluate_assignment(const SearchSpace& space, Assignment strategies);

}  // namespace shardwright
