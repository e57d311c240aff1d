#pragma once

#include "planner/launch/replica_floor.h"
#include "planner/prediction/recipe_models.h"
#include "planner/relaxation/block_chain.h"

namespace shardwright {

// Lower bounds on the loads of a recipe, which take far less time than its prediction. Thread-safe.
class RecipeFloors {
 public:
  // The arguments must outlive it.
  RecipeFloors(const RecipeModels& models, const LayerCuts& cuts, std::int64_t batch);

  // One example on one device: the time of its arithmetic, its activations, and the whole state. No
  // split makes the sum over its devices less.
  const LayerLoad& load_of_example(Recompute recompute) const;

  // It prices the split's replica, and holds for any storage of the weights.
  LayerLoads activations_of(const GivenRecipe& split) const;
  // A part of that time, for all layers together. It is quick once the replica has been priced.
  double seconds_without_experts(const GivenRecipe& split) const;
  // The same as `activations_of`, but with the context axis cut as the split has it. That is
  // tighter if it `cuts_context_axis`, but few splits share such a replica.
  LayerLoads activations_on_own_axes(const GivenRecipe& split) const;

  // These two leave the activations out. The first shards all state over all devices of a stage.
  LayerLoads least_state_of(const GivenRecipe& split) const;
  LayerLoads weights_of(const GivenRecipe& recipe) const;

 private:
  // A step whose micro-batches have so many examples on all their devices together.
  struct Step {
    const TimeModel& model;
    BlockChain chain;
  };

  const Step& step_of(std::int64_t examples, Recompute recompute) const;
  // By pattern.
  std::vector<ReplicaFloor> price_replica(const GivenRecipe& replica) const;
  const std::vector<ReplicaFloor>& floors_of(const GivenRecipe& replica) const;
  LayerLoads with_experts(const GivenRecipe& split, std::span<const ReplicaFloor> floors,
                          bool counts_resharding) const;
  // Adds up the blocks of each layer.
  LayerLoads by_layer(const BlockChain& chain, std::span<const LayerLoad> by_pattern) const;

  const RecipeModels& models_;
  const LayerCuts& cuts_;
  std::int64_t batch_;
  LazyMap<std::pair<std::int64_t, Recompute>, Step> steps_;
  LazyMap<std::array<std::int64_t, 7>, std::vector<ReplicaFloor>> replicas_;
  LazyMap<Recompute, LayerLoad> examples_;
  LayerLoads state_;  // Without any sharding.
};

}  // namespace shardwright
