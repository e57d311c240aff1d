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
  // This depth minus `other`, or 0 if that is negative. The result may be infinite.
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

// The depths of the nodes that read a weight and lead to an output, deepest first. Depth is counted
// back from the outputs, which are at 0. A node's depth is a sum over the nearest weight-reading
// nodes after it: each adds its own depth, and the computation on the first path between the two.
//
// The graph walks that find those paths share a fixed budget of work. A walk that runs out of it
// still makes every node before its start deeper than the start, by the longest path.
std::vector<NodeDepth> depths_of(const DepthGraph& graph);

}  // namespace shardwright
