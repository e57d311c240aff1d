#pragma once

#include <optional>

#include "search/deadline.h"
#include "search/presolve/presolved_problem.h"

namespace shardwright {

struct SearchSettings {
  // The search stops at the first of these three.
  double gap = 0;
  Deadline deadline;
  std::optional<std::int64_t> rounds;

  // The most strategies that a node keeps in one elimination: ceil(1/epsilon).
  Strategy widest_shortlist = std::numeric_limits<Strategy>::max();
  std::uint64_t seed = 1;
  // Whether presolve drops dominated strategies. The optimum is the same either way.
  bool drop_dominated = true;

  // Tests change these to reach, with small problems, the paths that large ones take.
  PresolveSettings presolve;
  // For the messages that open branches keep.
  std::size_t warm_start_budget_bytes = std::size_t{128} << 20;
  // A partitioned problem whose messages are larger than this gets one worker, narrow shortlists
  // and no branching, to save RAM.
  std::size_t largest_branched_bytes = std::size_t{32} << 20;
  // After this many rounds, a search with a wide gap starts its tree again with smoothed duals.
  std::int64_t plain_rounds = 128;
  // The rounds between two doublings of the number of workers.
  std::int64_t rounds_per_doubling = 64;
};

}  // namespace shardwright
