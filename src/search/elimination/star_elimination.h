#pragma once

#include <optional>
#include <span>

#include "problem/elimination_counts.h"
#include "search/elimination/pruning.h"

namespace shardwright {

struct Proposal {
  Assignment strategies;
  // If the shortlists were complete and no node was held, the elimination yields a bound.
  std::optional<double> lower_bound;
  EliminationCounts eliminations;  // In the regions of all ranks, and among the separators.
};

// Collective. The least cost plus priced memory over the shortlists, by distributed star
// elimination. Each region eliminates its interior, and is left with tables over the separators and
// hubs that it touches: what it would pay for each of their strategies. Those are summed over the
// regions and eliminated in turn, and the choices flow back into the regions.
Proposal eliminate_stars(const SearchSpace& space, const MemoryPrices& prices,
                         std::span<const Shortlist> shortlists, std::size_t table_limit,
                         Random random);

}  // namespace shardwright
