#include "planner/model_cache.h"

#include <algorithm>

namespace shardwright {

std::shared_ptr<const PricedModel> ModelCache::get(const Mesh& mesh, std::int64_t micro_batches) {
  const std::size_t capacity = is_small(*input_.graph) ? 8 : 1;
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find_if(models_, [&](const auto& model) {
    return model->deployment().mesh.axes() == mesh.axes() &&
           model->deployment().micro_batches == micro_batches;
  });
  if (found != models_.end()) return *found;
  if (models_.size() >= capacity) models_.resize(capacity - 1);
  lock.unlock();

  Deployment deployment = input_.deployment;
  deployment.mesh = mesh;
  deployment.micro_batches = micro_batches;
  std::shared_ptr<const PricedModel> model = input_.price(deployment);
  lock.lock();
  return models_.emplace_front(std::move(model));
}

}  // namespace shardwright
