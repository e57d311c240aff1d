#pragma once

#include <optional>
#include <span>

#include "problem/problem.h"

namespace shardwright {

enum class Limit : std::uint8_t { none, binding, impossible };

// A random problem of up to nine nodes: stars, triangles, chains and dense graphs, with loops,
// parallel edges, followers, forbidden entries, and memory on nodes and edges. Costs are multiples
// of `unit`, plus a little. A binding limit lies between the least peak and that of the cheapest
// assignment.
Problem small_problem(std::uint64_t seed, Limit limit, Cost unit = 1);

// These two share no code with the product. cost_of() returns nothing if the assignment is
// forbidden or does not fit, and brute_force_optimum() if that is so for all assignments.
std::optional<Cost> cost_of(const Problem& problem, std::span<const Strategy> chosen);
std::optional<Cost> brute_force_optimum(const Problem& problem);

}  // namespace shardwright
