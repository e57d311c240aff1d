#pragma once

#include "cost/step/kinds.h"
#include "problem/problem.h"

namespace shardwright {

// All the nodes of one kind that take one strategy in a plan. A list of these is far shorter than
// the plan, and tells all that does not depend on which node is where.
struct NodeChoice {
  KindId kind = 0;
  Strategy strategy = 0;
  NodeId first_node = 0;
  std::uint32_t count = 0;
};

}  // namespace shardwright
