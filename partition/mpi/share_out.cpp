#include "partition/mpi/share_out.h"

#include <tbb/task_arena.h>

namespace shardwright {

Team team_of(const Communicator& ranks) {
  if (ranks.size() == 1 && tbb::this_task_arena::max_concurrency() == 1) return {};
  return Team(
      [ranks](std::size_t count, const Team::Task& task) { return share_out(count, ranks, task); });
}

}  // namespace shardwright
