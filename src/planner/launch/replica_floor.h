#pragma once

#include "cost/strategies/given_recipe.h"
#include "planner/launch/layer_loads.h"
#include "planner/relaxation/block_chain.h"

namespace shardwright {

// The devices of the tensor and context degrees, which run a micro-batch together. They are close
// to each other, so a job is a row of such replicas, and calling those stages lays them on the
// network as the job does, or closer where the experts lie in between. Many splits have the same
// replica.
GivenRecipe replica_of(const GivenRecipe& split);
// Whether the expert groups end within the context degree. They then cut its axis in two, and a
// collective in two steps can be faster than the replica's in one.
bool cuts_context_axis(const GivenRecipe& split);

// What the activations of one pattern of blocks need at least on a replica. Their passes are not
// told apart, and all time counts as forward.
class ReplicaFloor {
 public:
  // `model` is on the replica's mesh, and `filter` is its recipe's. The model's step must outlive
  // this.
  ReplicaFloor(const BlockChain::Pattern& pattern, const TimeModel& model, const Recipe& recipe,
               const StrategyFilter& filter);

  // Without the time of the experts, whose degree reaches beyond the replica.
  const LayerLoad& load(bool counts_resharding) const {
    return counts_resharding ? load_ : kernels_;
  }
  // The experts' time, for a split with this replica. The arguments are those of the split's mesh.
  double seconds_of_experts(const Recipe& recipe, const Network& network,
                            const Deployment& deployment) const;
  bool has_experts() const { return !mixtures_.empty(); }

 private:
  // A mixture of experts, and its strategies on the replica.
  struct Mixture {
    const NodeKind* kind = nullptr;
    std::vector<Candidate> candidates;
  };

  Candidate on_mesh_of_split(Candidate candidate, const NodeKind& kind, const Recipe& recipe,
                             const Mesh& mesh) const;

  Recipe recipe_;
  std::int64_t expert_groups_;
  LayerLoad load_;
  LayerLoad kernels_;
  std::vector<Mixture> mixtures_;
};

}  // namespace shardwright
