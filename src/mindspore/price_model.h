#pragma once

#include "plan/priced_model.h"

namespace shardwright {

// Prices a graph from `as_priced` under the deployment's cost model. This is the only place that
// knows both cost models. Collective. Throws an InputError.
std::unique_ptr<PricedModel> price_model(std::shared_ptr<const Graph> graph,
                                         const Deployment& deployment, const Team& team = {});

}  // namespace shardwright
