#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "planner/planner_input.h"
#include "planner/planner_node.h"
#include "planner/relaxation/chain_cache.h"

namespace shardwright {

// The priced models of the configurations used last. A model keeps its strategies and reshardings,
// so a second problem on it is much quicker to build. Thread-safe, except for a very large
// graph: all ranks build its models together, so they must ask for them in the same order.
class ModelCache {
 public:
  ModelCache(const PlannerInput& input, const Communicator& ranks);

  // Throws an InputError if the cost model refuses the configuration.
  std::shared_ptr<const PricedModel> get(const Configuration& configuration);
  // With the pipeline of the node's best plan, if it has one.
  std::shared_ptr<const PricedModel> get_cut(const PlannerNode& node);
  // A model that is not kept.
  std::unique_ptr<PricedModel> price(const Deployment& deployment) const;
  ChainCache& chains() { return chains_; }

 private:
  Deployment deployment_of(const Configuration& configuration) const;

  const PlannerInput& input_;
  Communicator ranks_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<const PricedModel>> models_;  // The newest first.
  ChainCache chains_;
};

}  // namespace shardwright
