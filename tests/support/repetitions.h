#pragma once

#include <cstdint>
#include <cstdlib>

#include "partition/mpi/communicator.h"

// How many of its seeded cases a test tries. The long run always tries all of them.
namespace shardwright {

#ifdef SHARDWRIGHT_SANITIZED
inline constexpr bool kIsSanitized = true;
#else
inline constexpr bool kIsSanitized = false;
#endif

inline bool is_long_run() { return std::getenv("SHARDWRIGHT_LONG_TESTS") != nullptr; }

// Instrumented code is slow, so it gets a quarter.
inline int case_count(int all) { return kIsSanitized && !is_long_run() ? all / 4 : all; }

// For cases that all ranks work on together. One rank tries all. Several share cores and wait for
// each other at every exchange, so two get a quarter, and more an eighth.
inline std::uint64_t collective_case_count(std::uint64_t all) {
  const int ranks = Communicator::world().size();
  if (ranks == 1 || is_long_run()) return all;
  return all / (ranks == 2 ? 4 : 8);
}

}  // namespace shardwright
