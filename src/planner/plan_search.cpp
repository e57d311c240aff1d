#include "planner/plan_search.h"

namespace shardwright {

void record_statistics(const SearchStatistics& statistics, const Communicator& ranks, Run& run) {
  run.regions = statistics.region_count;
  // A task may have run on only some of the ranks.
  run.nodes_costed = statistics.nodes_costed;
  run.nodes_costed.resize(ranks.size());
  run.nodes_searched = statistics.nodes_searched;
  run.nodes_searched.resize(ranks.size());
  run.eliminations = statistics.eliminations;
  run.strategies_dominated = statistics.strategies_dominated;
  run.phase_seconds.insert(run.phase_seconds.end(), {{"cutting", statistics.cutting_seconds},
                                                     {"costing", statistics.costing_seconds},
                                                     {"presolve", statistics.presolve_seconds},
                                                     {"search", statistics.search_seconds}});
}

}  // namespace shardwright
