#pragma once

#include <memory>

#include "planner/relaxation/block_chain.h"

namespace shardwright {

// Keeps the latest chain of a very large graph, which its bounds, its baselines and its conclusion
// all need. All ranks work on such a graph together, so they agree on whether they have the chain.
// That of a smaller graph is built anew each time, and any thread may ask for it.
class ChainCache {
 public:
  // Collective. The model must not be cut. All models must be of one input, and may differ only in
  // their mesh, micro-batches and stages.
  std::shared_ptr<const BlockChain> get(const TimeModel& model, const Communicator& ranks);

 private:
  using Key = std::tuple<std::vector<Mesh::Axis>, std::int64_t, std::uint32_t>;

  Key key_;
  std::shared_ptr<const BlockChain> chain_;
};

}  // namespace shardwright
