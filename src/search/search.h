#pragma once

#include <optional>

#include "problem/elimination_counts.h"
#include "problem/solution.h"
#include "problem/source.h"
#include "search/tree/branch_and_bound.h"

namespace shardwright {

struct SearchStatistics {
  std::int64_t rounds = 0;
  RegionId region_count = 0;
  std::vector<std::int64_t> nodes_costed;    // By each rank, without the separators.
  std::vector<std::int64_t> nodes_searched;  // Likewise, after presolve.
  // Counted in presolve and in this run's rounds. A checkpoint does not store the earlier counts.
  EliminationCounts eliminations;
  std::int64_t strategies_dominated = 0;  // Dropped by presolve.
  double cutting_seconds = 0;
  double costing_seconds = 0;
  double presolve_seconds = 0;
  double search_seconds = 0;

  static auto fields(auto& self) {
    return std::tie(self.rounds, self.region_count, self.nodes_costed, self.nodes_searched,
                    self.eliminations, self.strategies_dominated, self.cutting_seconds,
                    self.costing_seconds, self.presolve_seconds, self.search_seconds);
  }
};

// A search, round by round. Every rank gets the same results, but for the seconds. Without a
// deadline they depend on the problem and the settings alone, not on ranks, threads, or being saved
// and loaded. All is collective unless it says otherwise.
class Search {
 public:
  // Builds the problem and presolves it.
  Search(const ProblemSource& source, const SearchSettings& settings,
         const Communicator& communicator);
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;

  bool is_finished() const;
  void run_round();

  // The solution without its strategies. Not collective.
  Solution standing() const;
  Solution solution() const;
  const SearchStatistics& statistics() const { return statistics_; }

  // How many cores an undivided problem can use in the next round. Not collective.
  std::size_t worker_count() const { return tree_ ? tree_->worker_count() : 0; }

  // A checksum of the presolved problem. Saved state refers to that problem's nodes and strategies,
  // so only a search with the same fingerprint can load it.
  std::uint64_t fingerprint() const;
  // Saves or loads the state between two rounds. Every rank calls it, but it does not communicate.
  void persist(Archive& archive);

 private:
  SearchSettings settings_;
  Communicator communicator_;
  SearchStatistics statistics_;
  std::optional<PresolvedProblem> presolved_;
  // Both are empty if presolve has proved the problem infeasible, or has run out of time.
  std::optional<SearchSpace> space_;
  std::optional<BranchAndBound> tree_;
};

struct SearchResult {
  Solution solution;
  SearchStatistics statistics;
};

// Collective. A search from start to finish.
SearchResult search(const ProblemSource& source, const SearchSettings& settings,
                    const Communicator& communicator);

}  // namespace shardwright
