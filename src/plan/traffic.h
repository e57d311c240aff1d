#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/lazy_list.h"
#include "hardware/network.h"
#include "model/graph/tensor.h"

// How tensors are resharded on their way from one operator to the next.
namespace shardwright {

// The steps that reshard a tensor, and the steps that bring its gradient back.
struct ReshardingPath {
  Shape view;
  std::vector<PlannedStep> value;
  std::vector<PlannedStep> gradient;

  static auto fields(auto& self) { return std::tie(self.view, self.value, self.gradient); }
};

// A tensor's way to one reader. An end without an operator is the place where the tensor is held.
struct PlacedEdge {
  std::string tensor;
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::uint32_t input = 0;  // Which input of `to` the tensor is.
  // An index into Traffic::paths, or into the paths of the plan's CostAccounts if it has those.
  std::uint32_t path = 0;
};

// Layers repeat their paths, so each distinct path is stored once.
struct Traffic {
  LazyList<PlacedEdge> edges;
  std::vector<ReshardingPath> paths;
};

}  // namespace shardwright
