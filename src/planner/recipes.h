#pragma once

#include <optional>

#include "cost/strategies/recipe.h"
#include "planner/formulation.h"
#include "planner/relaxation/chain_cache.h"

// Uniform recipes, priced as plans of the same problem with fewer strategies.
namespace shardwright {

struct PricedRecipe {
  UniformPlan figures;
  Solution solution;
};

// Its functions are collective. The model must outlive it.
class RecipeSolver {
 public:
  RecipeSolver(const TimeModel& model, ChainCache& chains, const Communicator& ranks);

  // The recipe recomputes if the options allow that and it does not fit otherwise. Returns nothing
  // if the options forbid the recipe.
  std::optional<PricedRecipe> price(const NamedRecipe& recipe) const;
  // Prices the recipe that a plan resembles, with the weights sharded further if it does not fit.
  std::optional<PricedRecipe> price_nearest(const Recipe& recipe) const;

 private:
  Solution fastest_among(const StrategyFilter& filter) const;
  std::optional<PricedRecipe> price_as_given(const NamedRecipe& named) const;

  const TimeModel& model_;
  Communicator ranks_;  // Unless the graph is very large, each rank works alone.
  // Both are there only for a very large graph.
  std::optional<TimeModel> uncut_;
  std::shared_ptr<const BlockChain> chain_;
};

// A recipe that fits is better than one that does not. Otherwise the faster of two that fit is
// better, and the smaller of two that do not.
bool is_better(const UniformPlan& one, const UniformPlan& other);

}  // namespace shardwright
