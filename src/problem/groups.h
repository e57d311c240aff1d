#pragma once

#include <span>

#include "base/groups.h"
#include "problem/problem.h"

namespace shardwright {

inline Groups<MemoryTerm> group_by_owner(std::span<const MemoryTerm> terms,
                                         std::size_t owner_count) {
  return {owner_count, [&](const auto& add) {
            for (const MemoryTerm& term : terms) add(term.owner, term);
          }};
}

inline Groups<EdgeId> edges_by_node(const Problem& problem) {
  return {problem.node_count(), [&](const auto& add) {
            for (EdgeId id = 0; id < problem.edges.size(); ++id) {
              add(problem.edges[id].first, id);
              add(problem.edges[id].second, id);
            }
          }};
}

}  // namespace shardwright
