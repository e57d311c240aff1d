#pragma once

#include <cstdint>
#include <vector>

#include "mindspore/fusion/depth_graph.h"

namespace shardwright {

// MindSpore's costmodel_allreduce_fusion_* options, each within its range.
struct DepthFusionSettings {
  std::int64_t algorithm = 1;  // 1 cuts the depth into equal bands; 2 fills budgets of time.

  // The settings of algorithm 1.
  std::int64_t times = 2;   // The number of groups, of which some may stay empty.
  double tail_percent = 0;  // The share of the depth that group 1 takes, below 1.

  // The settings of algorithm 2.
  double tail_time = 0;
  double inherent_time = 0;
  double bandwidth = 0;                   // Time per element, despite the name.
  double computation_time_parameter = 0;  // Time per unit of depth.
};

// The group of each parameter's all-reduce. Group 1 is the deepest, whose gradients are ready last.
// A parameter that leads to no output gets 0.
std::vector<std::int64_t> fuse_by_depth(const DepthGraph& graph,
                                        const DepthFusionSettings& settings);

}  // namespace shardwright
