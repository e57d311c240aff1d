#pragma once

#include <string>
#include <vector>

#include "plan/sharding.h"

// A plan as the strategies of MindSpore's own operators.
namespace shardwright::mindspore {

struct PrimitiveStrategy {
  std::string name;
  std::string type;
  std::string weight;       // The first weight that it reads, if any.
  std::vector<Shape> cuts;  // The pieces per dimension of each tensor input.
};

// An entry of a strategy file.
struct KeyedStrategy {
  std::string key;
  std::vector<Shape> cuts;
  std::int64_t stage = 0;
};

// The strategies come in the order of the graph. Throws an InputError for a cut that MindSpore
// cannot make.
std::vector<PrimitiveStrategy> primitive_strategies(const Sharding& sharding, const Mesh& mesh);

std::vector<KeyedStrategy> keyed_by_name(const std::vector<PrimitiveStrategy>& primitives);

// A strategy checkpoint keys each entry by the operator's type and weight. If several operators
// share a key, the first one counts, and any that differ from it are added to `overruled`.
std::vector<KeyedStrategy> keyed_by_weight(const std::vector<PrimitiveStrategy>& primitives,
                                           std::vector<std::string>& overruled);

}  // namespace shardwright::mindspore
