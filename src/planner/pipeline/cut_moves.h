#pragma once

#include <functional>
#include <optional>

#include "cost/time/totals.h"
#include "schedule/schedule.h"

// A local search for the cuts of a pipeline.
namespace shardwright {

using Cuts = std::vector<std::uint32_t>;  // The first block of each part.

struct CutEstimate {
  Cuts cuts;
  double seconds = 0;        // Cuts that seem not to fit in memory pay a steep penalty.
  Objective critical = {};   // The linear function that gives those seconds.
  Objective objective = {};  // For a search of strategies under these cuts, if one is to follow.
};

// `overflow` is the memory above the limit, as a share of it.
double seconds_with_penalty(double seconds, double overflow);

inline std::uint32_t end_of_part(const Cuts& cuts, std::uint32_t part, std::size_t block_count) {
  return part + std::size_t{1} < cuts.size() ? cuts[part + 1] : block_count;
}

// The parts in between keep their sizes, and shift by one block. Returns nothing if a part would
// be left empty.
std::optional<Cuts> with_block_moved(Cuts cuts, std::size_t block_count, std::uint32_t from_part,
                                     std::uint32_t to_part);

// Tries at most `most_moves` moves, and fewer if the schedule is slow to simulate.
CutEstimate improved_cuts(CutEstimate start, const Schedule& schedule, std::size_t block_count,
                          std::int64_t most_moves,
                          const std::function<CutEstimate(Cuts)>& estimate);

}  // namespace shardwright
