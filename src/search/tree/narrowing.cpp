#include "search/tree/narrowing.h"

#include "search/bound/round_down.h"

namespace shardwright {
namespace {

// The fewest bytes that a node's term takes under any allowed strategy, or zero if none is allowed.
Bytes least_allowed(const SearchSpace& space, std::size_t part, const MemoryTerm& term,
                    const StrategySet& allowed) {
  const Table bytes = space.parts[part].problem().tables[term.bytes];
  const std::size_t first = space.parts[part].first_of(term.owner);
  Bytes least = kNoMemoryLimit;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (allowed.contains(part, first + i)) least = std::min(least, bytes[i]);
  }
  return least == kNoMemoryLimit ? 0 : least;
}

// Collective. The headroom that is left if every node takes its smallest strategy.
Profile most_room(const SearchSpace& space, const StrategySet& allowed) {
  const auto least_of = [&](std::size_t first_part, std::size_t last_part) {
    ProfileBuilder builder(static_cast<TimePoint>(space.headroom.size()));
    for (std::size_t part = first_part; part < last_part; ++part) {
      for (const MemoryTerm& term : space.parts[part].problem().node_memory) {
        builder.add(term.begin, term.end, least_allowed(space, part, term, allowed));
      }
    }
    return builder.build();
  };
  const std::size_t separators = space.regions.separator_index();
  Profile room = least_of(0, separators);
  space.regions.communicator().all_reduce_sum(room);
  const Profile of_separators = least_of(separators, separators + 1);
  for (std::size_t point = 0; point < room.size(); ++point) {
    room[point] = space.headroom[point] - room[point] - of_separators[point];
  }
  return room;
}

}  // namespace

void drop_strategies_by_bound(const StrategyValues& bounds, WideCost cutoff, StrategySet& allowed) {
  // A cheap test, before the exact one.
  const double nearly = 0.999 * static_cast<double>(cutoff - 1);
  for (std::size_t part = 0; part < bounds.size(); ++part) {
    for (std::size_t i = 0; i < bounds[part].size(); ++i) {
      if (bounds[part][i] >= nearly && reaches(bounds[part][i], cutoff)) allowed.erase(part, i);
    }
  }
}

void drop_oversized_strategies(const SearchSpace& space, StrategySet& allowed) {
  const IntervalMinima room(most_room(space, allowed));
  for (std::size_t part = 0; part < space.parts.size(); ++part) {
    const Problem& problem = space.parts[part].problem();
    for (const MemoryTerm& term : problem.node_memory) {
      const Bytes most = room.of(term.begin, term.end) + least_allowed(space, part, term, allowed);
      const Table bytes = problem.tables[term.bytes];
      for (std::size_t i = 0; i < bytes.size(); ++i) {
        if (bytes[i] > most) allowed.erase(part, space.parts[part].first_of(term.owner) + i);
      }
    }
  }
}

}  // namespace shardwright
