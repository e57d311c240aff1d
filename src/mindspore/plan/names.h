#pragma once

#include "mindspore/plan/strategies.h"

// MindSpore names an operator after the cells around it, its type, and a number among those of that
// type in the cell: "Default/network-Net/fc1-Dense/MatMul-op0".
namespace shardwright::mindspore {

bool is_scoped_name(std::string_view name);

// Writes the plan's cuts into the entries of a file that MindSpore saved. Returns the keys of the
// entries that need cuts, but match no operator of the plan for certain.
std::vector<std::string> rewrite_saved(std::vector<KeyedStrategy>& saved,
                                       const std::vector<PrimitiveStrategy>& primitives);

}  // namespace shardwright::mindspore
