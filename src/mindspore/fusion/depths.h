#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "mindspore/fusion/depth_graph.h"

namespace shardwright {

// A number of at least 0 that does not overflow. Depth can double at every residual block, and a
// double that saturated would lose the order of the deepest nodes, which decides the groups.
class Depth {
 public:
  Depth() = default;
  explicit Depth(double value) : Depth(0, value) {}

  Depth operator+(const Depth& other) const;
  // This depth, divided by a power of two that keeps `larger` finite. For most graphs that is 1.
  double scaled_like(const Depth& larger) const;
  // 0 if there is none. May be infinite.
  double excess_over(const Depth& other) const;

  auto operator<=>(const Depth&) const = default;

 private:
  Depth(std::int32_t scale, double value);

  std::int32_t scale_ = 0;  // How often the value was scaled down.
  double value_ = 0;
};

struct NodeDepth {
  std::uint32_t node = 0;
  Depth depth;
};

// Of the nodes that read a weight and lead to an output, deepest first. The outputs hang from one
// head of depth 0. A node's depth is the sum, over the nearest such nodes after it, of their depth
// and the computation on the first path from there.
//
// The walks that find those paths share a fixed allowance of work. One that runs out still makes
// every node before it deeper than itself, by the longest path.
std::vector<NodeDepth> depths_of(const DepthGraph& graph);

}  // namespace shardwright
