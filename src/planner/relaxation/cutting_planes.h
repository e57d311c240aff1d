#pragma once

#include <optional>

#include "planner/relaxation/chain_cache.h"
#include "planner/relaxation/relaxation.h"

namespace shardwright {

// The relaxations of one configuration so far. Each is a valid bound, and each one's plan helps to
// choose the next prices. The model must outlive it.
class CuttingPlanes {
 public:
  // Collective.
  CuttingPlanes(const TimeModel& model, ChainCache& chains, Communicator ranks)
      : model_(model), ranks_(std::move(ranks)), chain_(chains.get(model, ranks_)) {}

  const TimeModel& model() const { return model_; }
  const BlockChain& chain() const { return *chain_; }
  const std::vector<ChainRelaxation>& relaxations() const { return relaxations_; }
  std::vector<Prices> prices() const;

  // Collective. Returns false if the model has no plan at all, whatever the memory. With stages,
  // each relaxation comes with its `state_only_of`.
  bool add(const Prices& prices);
  // Null if there is none at these prices.
  const ChainRelaxation* find(const Prices& prices) const;
  // The relaxation at the same prices, except that saved activations are free. The cost is concave
  // in the micro-batches in flight, so a mean of the two bounds any smaller number of them.
  const ChainRelaxation& state_only_of(const ChainRelaxation& relaxation) const;

  // `loads` has a stage's load under each relaxation's plan. A plan far over the limit says little
  // of the right price for memory, so that price rises in steps.
  Mixture mixture_for(std::span<const Load> loads, const StageDemand& demand) const;
  // The mixture's prices. If memory is dear and the mixture still overflows, they become those of
  // memory alone, which either give a plan that fits or prove that there is none.
  Prices next_prices(const Mixture& mixture, const StageDemand& demand) const;

  // The strategies near the relaxations' plans.
  StrategyFilter strategies_in_use() const;

 private:
  const TimeModel& model_;
  Communicator ranks_;
  std::shared_ptr<const BlockChain> chain_;
  std::vector<ChainRelaxation> relaxations_;
};

// What the schedule asks of each stage, if the stages are equal.
StageDemand demand_of(const Schedule& schedule, const Deployment& deployment);

}  // namespace shardwright
