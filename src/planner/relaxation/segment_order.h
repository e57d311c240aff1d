#pragma once

#include <span>
#include <vector>

#include "cost/step/step_graph.h"

// A segment's nodes and edges, in an order that follows from its kernels alone. Their ids would not
// do: a file may list its weights in any order, and like layers would then look unlike.
namespace shardwright {

// The kernels [first, end), and then the holders that go with them.
std::vector<NodeId> nodes_of_segment(const StepGraph& step, NodeId first, NodeId end);

std::vector<EdgeId> edges_into(const StepGraph& step, std::span<const NodeId> readers);

}  // namespace shardwright
