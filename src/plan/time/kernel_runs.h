#pragma once

#include <algorithm>

#include "cost/step/step_graph.h"
#include "partition/mpi/communicator.h"

// How the ranks share out a step. Its kernels are cut into runs, each of which has the nodes that
// go with its kernels and the edges into those. A rank takes a stretch of runs. Pricing a plan and
// building the chain of blocks keep to that share, so they make no other live ranges. Sums are
// taken by run, so that they round alike on any number of ranks.
namespace shardwright {

inline constexpr NodeId kKernelsInRun = 256;

inline std::size_t run_count_of(const StepGraph& step) {
  return (step.nodes_by_home.size() + kKernelsInRun - 1) / kKernelsInRun;
}

inline PackedList::Slice nodes_of_run(const StepGraph& step, std::size_t run) {
  return step.nodes_by_home.joined(
      run * kKernelsInRun,
      std::min<std::size_t>((run + 1) * kKernelsInRun, step.nodes_by_home.size()));
}

// Calls `visit(id, edge)`.
void for_each_edge_of_run(const StepGraph& step, std::size_t run, const auto& visit) {
  for (const NodeId node : nodes_of_run(step, run)) {
    for (const EdgeId id : step.edges_by_reader[node]) visit(id, step.edges[id]);
  }
}

inline bool is_in_share(const StepGraph& step, NodeId kernel, const Communicator& ranks) {
  return ranks.owner_of(kernel / kKernelsInRun, run_count_of(step)) == ranks.rank();
}

}  // namespace shardwright
