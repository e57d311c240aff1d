#pragma once

#include "cost/strategies/recipe.h"
#include "planner/relaxation/block_chain.h"
#include "planner/relaxation/prices.h"

namespace shardwright {

// What weights need at least under a recipe: their state, their update, and their way to their
// readers and back. It needs no list of strategies, since the recipe says how many pieces a weight
// has, and it does not matter along which dimension.
class WeightFloor {
 public:
  // The arguments must outlive it.
  WeightFloor(const StepGraph& step, const Recipe& recipe, const Deployment& deployment);

  Load load_of(const BlockChain::Pattern& pattern) const;

 private:
  // The data and context axes on which the weight's readers all need the same piece of it.
  AxisSet replicating_axes(const Operand& weight) const;
  double bytes_as_read(const Operand& weight) const;
  bool follows_recipe(const Operand& weight) const;
  Load load_of_weight(const NodeKind& kind) const;
  Totals totals_of_edge(const EdgeKind& edge) const;

  const StepGraph& step_;
  const Recipe& recipe_;
  const Deployment& deployment_;
  Network network_;
};

}  // namespace shardwright
