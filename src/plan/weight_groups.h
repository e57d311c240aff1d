#pragma once

#include <span>
#include <string>
#include <vector>

#include "plan/plan.h"

namespace shardwright {

// Weights whose names differ only in a layer's number, and that are shaped and sharded alike.
struct WeightGroup {
  std::string name;  // Such as "layers.{0-3,7}.up.weight".
  PlacedTensor example;
};

// In the order in which each kind of weight first appears.
std::vector<WeightGroup> group_weights(std::span<const PlacedTensor> weights);

}  // namespace shardwright
