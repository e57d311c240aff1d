#pragma once

#include <string>
#include <vector>

#include "plan/sharding.h"

// A plan as the strategies of MindSpore's own operators.
namespace shardwright::mindspore {

struct PrimitiveStrategy {
  std::string name;
  std::string type;
  std::string weight;       // The first that it reads, if any.
  std::vector<Shape> cuts;  // Of each tensor input.
};

// An entry of a strategy file.
struct KeyedStrategy {
  std::string key;
  std::vector<Shape> cuts;
  std::int64_t stage = 0;
};

// In the order of the graph. Throws an InputError for a cut that MindSpore cannot make.
std::vector<PrimitiveStrategy> primitive_strategies(const Sharding& sharding, const Mesh& mesh);

std::vector<KeyedStrategy> keyed_by_name(const std::vector<PrimitiveStrategy>& primitives);

// As in a strategy checkpoint. Of several readers with one key, the first counts.
std::vector<KeyedStrategy> keyed_by_weight(const std::vector<PrimitiveStrategy>& primitives,
                                           std::vector<std::string>& overruled);

}  // namespace shardwright::mindspore
