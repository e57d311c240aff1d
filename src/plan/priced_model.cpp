#include "plan/priced_model.h"

#include <limits>

#include "cost/time/time_model.h"

namespace shardwright {

double PricedModel::rounding_of(double cost) const {
  const auto terms = static_cast<double>(node_count() + edge_count());
  return terms * (cost_unit() + 4 * cost * std::numeric_limits<double>::epsilon());
}

std::shared_ptr<const Graph> as_priced(Graph graph, const Deployment& deployment) {
  if (deployment.cost_model == CostModel::time)
    return with_losses(std::move(graph), deployment.phase);
  return std::make_shared<const Graph>(std::move(graph));
}

}  // namespace shardwright
