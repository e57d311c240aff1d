#include "planner/model_cache.h"

#include <algorithm>

#include "partition/mpi/share_out.h"

namespace shardwright {

ModelCache::ModelCache(const PlannerInput& input, const Communicator& ranks)
    : input_(input), ranks_(ranks) {}

// Only a very large graph has all ranks on one configuration. Otherwise their caches differ.
std::unique_ptr<PricedModel> ModelCache::price(const Deployment& deployment) const {
  return input_.price(deployment, is_very_large(*input_.graph) ? team_of(ranks_) : Team());
}

Deployment ModelCache::deployment_of(const Configuration& configuration) const {
  Deployment deployment = input_.deployment;
  deployment.mesh = configuration.mesh;
  deployment.micro_batches = configuration.micro_batches;
  deployment.pipeline.stages = configuration.stages;
  return deployment;
}

std::shared_ptr<const PricedModel> ModelCache::get_cut(const PlannerNode& node) {
  if (!node.pipeline.is_cut()) return get(node);
  Deployment deployment = deployment_of(node);
  deployment.pipeline = node.pipeline;
  return price(deployment);
}

std::shared_ptr<const PricedModel> ModelCache::get(const Configuration& configuration) {
  const std::size_t capacity = is_small(*input_.graph) ? 8 : 1;
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find_if(models_, [&](const auto& model) {
    const Deployment& own = model->deployment();
    return own.mesh.axes() == configuration.mesh.axes() &&
           own.micro_batches == configuration.micro_batches &&
           own.pipeline.stages == configuration.stages;
  });
  if (found != models_.end()) return *found;
  if (models_.size() >= capacity) models_.resize(capacity - 1);
  lock.unlock();

  std::shared_ptr<const PricedModel> model = price(deployment_of(configuration));
  lock.lock();
  return models_.emplace_front(std::move(model));
}

}  // namespace shardwright
