#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "planner/planner_input.h"

namespace shardwright {

// The priced models of the configurations used last. A model keeps its strategies and reshardings,
// so a second problem on it is much quicker to build. Thread-safe.
class ModelCache {
 public:
  explicit ModelCache(const PlannerInput& input) : input_(input) {}

  // Throws an InputError if the cost model refuses the configuration.
  std::shared_ptr<const PricedModel> get(const Mesh& mesh, std::int64_t micro_batches);

 private:
  const PlannerInput& input_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<const PricedModel>> models_;  // The newest first.
};

}  // namespace shardwright
