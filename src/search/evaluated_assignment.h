#pragma once

#include "problem/profile.h"
#include "search/archive_group.h"
#include "search/search_space.h"

namespace shardwright {

// What a forbidden node or edge adds to the cost of a Choice: more than all allowed ones together.
inline constexpr WideCost kViolation = WideCost{1} << 96;

// Strategies for all nodes, allowed or not, with their totals over all ranks.
struct EvaluatedAssignment {
  Assignment strategies;
  WideCost cost = 0;
  Profile excess;  // Memory used less the headroom, at each step.

  bool is_allowed() const { return cost < kViolation; }
  bool is_plan() const { return is_allowed() && peak_of(excess) <= 0; }

  void persist(const ArchiveGroup& group) {
    group.assignment("strategies", strategies);
    group.number("cost", cost);
    group.by_step("excess", excess);
  }
};

// Collective.
EvaluatedAssignment evaluate_assignment(const SearchSpace& space, Assignment strategies);

}  // namespace shardwright
