#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "layout/mesh.h"
#include "partition/mpi/pack.h"
#include "plan/alternatives.h"
#include "planner/columns.h"
#include "planner/memory_dual.h"
#include "search/search.h"

namespace shardwright {

// A short piece of work on one configuration. Its result depends on nothing outside this and the
// node, so any group of ranks can do it.
struct PlannerTask {
  bool solves_relaxation = false;
  double cost_per_byte = 0;  // The relaxation's price of memory.
  bool prices_baselines = false;
  std::int64_t search_rounds = 0;
  Cost cutoff = kForbidden;  // A relaxation or search stops once the bound is this high.

  bool is_pending() const { return solves_relaxation || prices_baselines || search_rounds > 0; }
};

// A configuration, which is a mesh with a number of micro-batches, and what is known of its plans.
struct PlannerNode {
  Mesh mesh;
  std::int64_t micro_batches = 1;
  bool is_usual = false;  // The mesh is one that people commonly use, so it gets baselines.
  // True if the node also answers for the multiples of its number of micro-batches. Once it has a
  // bound, it branches: its multiples by a prime become nodes of their own.
  bool covers_multiples = false;
  bool has_branched = false;
  bool has_neighbours = false;  // The meshes near this one have been made nodes.

  // The bound that a divisor of its micro-batches has without a memory limit, if that is valid
  // here.
  Cost inherited_bound = 0;
  MemoryDual dual = {};
  std::int64_t relaxations_solved = 0;  // Under the present memory limit.
  std::int64_t rounds_searched = 0;
  // Once the node's search has ended on a plan that needs slower paths, and those have been
  // branched on: the gap that this aimed at. Searching again would only find the same plan.
  double branched_to_gap = std::numeric_limits<double>::infinity();
  // Only the nodes with about the cheapest plan keep their strategies.
  Solution best = nothing_found();
  Bytes least_peak = kNoMemoryLimit;  // The least peak memory of any plan seen, fitting or not.
  bool has_baselines = false;
  std::vector<UniformPlan> baselines = {};
  std::string refusal = {};  // The error that the cost model gave for this configuration, if any.

  PlannerTask task = {};
  SearchStatistics statistics = {};  // From its latest search in this run. They are not saved.

  // No plan of this configuration costs less. kForbidden if it has none.
  Cost lower_bound() const;
  bool is_bounded() const;
  void persist(const Columns& columns);
};

// A node as bytes, to send it to other ranks.
Buffer to_bytes(PlannerNode node);
PlannerNode node_from_bytes(std::span<const std::byte> bytes);

}  // namespace shardwright
