#pragma once

#include <span>
#include <vector>

#include "search/dense_part.h"

namespace shardwright {

// For each node: how much its edges' costs depend on how its undecided strategies are paired with
// its neighbours'. The relaxation pairs them as suits each edge, which no plan can, so this is
// where it is loose. `marginals` weighs each strategy. Costs are measured in `gap`, and count up to
// that.
std::vector<double> coupling_by_node(const DensePart& part, std::span<const double> marginals,
                                     double gap);

}  // namespace shardwright
