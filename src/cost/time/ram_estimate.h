#pragma once

#include "cost/time/model_source.h"

// Estimates of the solver's own memory. Their factors are rough fits to the families of bench/.
namespace shardwright {

// What each of `rank_count` ranks holds for a graph, from reading it to writing its plan, without a
// search.
double ram_for_graph(std::size_t operator_count, int rank_count);

// What each of `rank_count` ranks holds while they search the problem, the graph included.
double ram_for_search(const ModelSource& source, std::size_t region_count, int rank_count);

}  // namespace shardwright
