#pragma once

#include <optional>
#include <span>

#include "problem/elimination_counts.h"
#include "search/elimination/pruning.h"

namespace shardwright {

struct Proposal {
  Assignment strategies;
  // Present only if the elimination was exact: the shortlists were complete, and no node was fixed.
  std::optional<double> lower_bound;
  EliminationCounts eliminations;  // Totals over all regions and the separators.
};

// Collective. Minimises cost plus priced memory over the shortlists, by distributed variable
// elimination. Each region eliminates its interior, which leaves tables over the separators that it
// touches: its least cost for each combination of their strategies. Every rank sums these tables
// and eliminates the separators. Back-substitution then chooses the regions' strategies.
Proposal eliminate_stars(const SearchSpace& space, const MemoryPrices& prices,
                         std::span<const Shortlist> shortlists, std::size_t table_limit,
                         Random random);

}  // namespace shardwright
