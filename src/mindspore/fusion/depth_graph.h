#pragma once

#include <cstdint>
#include <vector>

namespace shardwright {

// The forward pass, as MindSpore's all-reduce fusion sees it.
struct DepthGraph {
  struct Weight {
    std::uint32_t parameter = 0;
    std::int64_t slice_elements = 0;
  };
  struct Node {
    std::vector<std::uint32_t> inputs;
    double computation = 0;  // Finite, and at least 0.
    std::vector<Weight> weights;
  };

  std::vector<Node> nodes;  // In topological order.
  std::vector<std::uint32_t> outputs;
  std::uint32_t parameter_count = 0;
};

}  // namespace shardwright
