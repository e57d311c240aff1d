#pragma once

#include <span>
#include <string>
#include <vector>

#include "plan/sharding.h"

namespace shardwright {

// Entries whose names differ only in a layer's number, and that are shaped and sharded alike.
struct Fold {
  std::string name;  // Such as "layers.{0-3,7}.up.weight".
  std::vector<std::size_t> members;
};

// The folds come in the order in which each pattern of name first appears.
std::vector<Fold> fold_tensors(std::span<const PlacedTensor> tensors);
std::vector<Fold> fold_operators(std::span<const PlacedOperator> operators);

}  // namespace shardwright
