#include "plan/parallelism.h"

#include <algorithm>
#include <array>

namespace shardwright {

int WeightStorage::zero_stage() const {
  if (weight_shards > 1) return 3;
  if (optimizer_shards == 1) return 0;
  return shards_gradients ? 2 : 1;
}

int Parallelism::zero_stage() const {
  std::array<double, 4> shares{};
  for (const WeightStorage& group : weights) shares[group.zero_stage()] += group.parameter_share;
  return static_cast<int>(std::ranges::max_element(shares) - shares.begin());
}

}  // namespace shardwright
