#pragma once

#include "search/dense_part.h"

// Bounds from messages. Moving a message from an edge to a node changes no choice's priced cost, so
// the sum of each node's and each edge's own minimum is a bound, whatever the messages are.
// All of these expect messages that point at earlier nodes, and to be run by `rounded_down`.
namespace shardwright {

// Adds to `nodes` the messages, and all that the edges are sure to cost their later ends. Returns
// what is left of the edges' minima.
double reparametrise(const DensePart& part, const Values& messages, const Prices& prices,
                     Values& nodes);

double sum_of_minima(const DensePart& part, NodeId node_count, const Values& values);

// For each strategy of a part without a boundary: a bound on the plans that take it.
Values strategy_bounds(const DensePart& part, const Values& messages, const Prices& prices,
                       Values priced_nodes, const Profile& headroom);

}  // namespace shardwright
