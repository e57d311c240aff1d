#pragma once

#include <tbb/global_control.h>
#include <tbb/task_arena.h>

#include <algorithm>

namespace shardwright {

// Returns `work()`, which runs on this thread with `count - 1` others to help it.
auto on_threads(int count, const auto& work) {
  // An arena alone would never get more threads than CPUs. The limit holds for the whole process,
  // so it is never lowered.
  constexpr auto kLimit = tbb::global_control::max_allowed_parallelism;
  const tbb::global_control limit(
      kLimit, std::max<std::size_t>(count, tbb::global_control::active_value(kLimit)));
  // A new arena keeps a slot for its caller, so MPI is still called from this thread.
  return tbb::task_arena(count).execute(work);
}

}  // namespace shardwright
