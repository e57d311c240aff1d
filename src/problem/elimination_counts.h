#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace shardwright {

// How many eliminations of each of MindSpore's kinds the search has made. Every kind but `edge`
// removes one node, and is named after that node's remaining neighbours, as listed below. A
// neighbour is "earlier" if its number is lower than the node's, and "later" if it is higher.
struct EliminationCounts {
  std::int64_t operator_ = 0;  // One earlier and one later.
  std::int64_t edge = 0;       // Two tables over the same pair of nodes, summed.
  std::int64_t merge = 0;      // One later.
  std::int64_t contract = 0;   // One earlier.
  std::int64_t source = 0;     // Two earlier.
  std::int64_t triangle = 0;   // Two later, which share a table.
  std::int64_t star = 0;       // Any other two, or more.
  std::int64_t one_node = 0;   // None.
  std::int64_t two_nodes = 0;  // One, which has no other: the last pair of a component.

  EliminationCounts& operator+=(const EliminationCounts& other);
  bool operator==(const EliminationCounts&) const = default;
};

// A kind of elimination, given as a pointer to its count.
using EliminationShape = std::int64_t EliminationCounts::*;

struct NamedElimination {
  std::string_view name;
  EliminationShape count;
};

inline constexpr std::array<NamedElimination, 9> kNamedEliminations{{
    {"operator", &EliminationCounts::operator_},
    {"edge", &EliminationCounts::edge},
    {"merge", &EliminationCounts::merge},
    {"contract", &EliminationCounts::contract},
    {"source", &EliminationCounts::source},
    {"triangle", &EliminationCounts::triangle},
    {"star", &EliminationCounts::star},
    {"one_node", &EliminationCounts::one_node},
    {"two_nodes", &EliminationCounts::two_nodes},
}};

inline EliminationCounts& EliminationCounts::operator+=(const EliminationCounts& other) {
  for (const NamedElimination& named : kNamedEliminations) this->*named.count += other.*named.count;
  return *this;
}

}  // namespace shardwright
