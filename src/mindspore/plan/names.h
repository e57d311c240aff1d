#pragma once

#include "mindspore/plan/strategies.h"

// MindSpore names an operator after the cells around it, its type, and a number among those of that
// type in the cell: "Default/network-Net/fc1-Dense/MatMul-op0".
namespace shardwright::mindspore {

bool is_scoped_name(std::string_view name);

// Gives the entries of a file that MindSpore saved the cuts of their operators. Returns the keys of
// those that need some, but whose operator cannot be told for sure.
std::vector<std::string> rewrite_saved(std::vector<KeyedStrategy>& saved,
                                       const std::vector<PrimitiveStrategy>& primitives);

}  // namespace shardwright::mindspore
