#include "cost/deployment.h"

namespace shardwright {

ExposedShares Deployment::exposed_shares() const {
  if (const std::optional<double> share = cluster.exposed_share) return {1, *share, *share};
  return {stack.activation_exposed_share, stack.weight_exposed_share, stack.send_exposed_share};
}

std::string_view name_of(CostModel model) {
  return model == CostModel::time ? "time" : "mindspore";
}

}  // namespace shardwright
