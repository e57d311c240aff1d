#include "planner/relaxation/chain_cache.h"

#include "planner/planner_input.h"

namespace shardwright {

std::shared_ptr<const BlockChain> ChainCache::get(const TimeModel& model,
                                                  const Communicator& ranks) {
  if (!is_very_large(model.graph())) return std::make_shared<const BlockChain>(model, ranks);
  const Deployment& deployment = model.deployment();
  Key key{deployment.mesh.axes(), deployment.micro_batches, deployment.pipeline.stages};
  if (chain_ && key == key_) return chain_;
  chain_.reset();  // The next needs the room.
  chain_ = std::make_shared<const BlockChain>(model, ranks);
  key_ = std::move(key);
  return chain_;
}

}  // namespace shardwright
