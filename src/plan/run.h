#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "problem/elimination_counts.h"

namespace shardwright {

// The best cost and bound at one moment of a search.
struct Milestone {
  double seconds = 0;
  std::optional<double> cost;
  double lower_bound = 0;
};

// All that may differ between two runs that find the same plan.
struct Run {
  // The seconds and the rounds include those of the runs that this one resumed.
  double seconds = 0;
  std::int64_t rounds = 0;
  std::int64_t first_round = 0;
  int threads = 1;
  std::int64_t regions = 0;
  // Each rank's nodes, without the separators: before presolve, and after it.
  std::vector<std::int64_t> nodes_costed;
  std::vector<std::int64_t> nodes_searched;
  std::vector<std::pair<std::string, double>> phase_seconds;
  EliminationCounts eliminations = {};
  std::int64_t strategies_dominated = 0;
  std::int64_t layouts_bounded = 0;  // These two count the work of a search for a launcher.
  std::int64_t layouts_priced = 0;
  std::vector<Milestone> history = {};  // Earlier runs are not included.
};

}  // namespace shardwright
