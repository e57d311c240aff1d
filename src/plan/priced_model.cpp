#include "plan/priced_model.h"

#include <algorithm>
#include <limits>

#include "cost/time/time_model.h"
#include "model/graph/version_1.h"
#include "model/import/empty_tensors.h"
#include "model/tuning/adapters.h"
#include "model/tuning/frozen_weights.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

bool has_trained_weight(const Graph& graph) {
  return graph.has_tensor([](const Tensor& tensor) {
    return tensor.kind == TensorKind::parameter && !tensor.is_frozen;
  });
}

Graph fine_tuned(Graph graph, const Deployment& deployment) {
  const Training& training = deployment.training;
  if (training.frozen.empty() && !training.lora_rank) return graph;
  if (training.lora_rank) graph = with_adapters(graph, *training.lora_rank);
  const bool trains = deployment.phase == Phase::training && has_trained_weight(graph);
  FrozenWeights(training.frozen, training.lora_rank.has_value()).mark(graph);
  if (trains && !has_trained_weight(graph)) {
    throw InputError(
        "--frozen leaves no weight to train; narrow its globs, or give --phase inference");
  }
  return graph;
}

}  // namespace

double PricedModel::rounding_of(double cost) const {
  const auto terms = static_cast<double>(node_count() + edge_count());
  return terms * (cost_unit() + 4 * cost * std::numeric_limits<double>::epsilon());
}

std::shared_ptr<const Graph> as_priced(Graph graph, const Deployment& deployment) {
  const bool is_version_1 = !deployment.rules().has_later_operator_rules;
  if (!is_version_1) graph = without_empty_tensors(std::move(graph));
  if (is_version_1 || deployment.cost_model != CostModel::time) graph = as_in_version_1(graph);
  if (deployment.cost_model == CostModel::time)
    return with_losses(fine_tuned(std::move(graph), deployment), deployment.phase);
  if (has_frozen_weights(graph)) {
    throw InputError(
        "MindSpore's cost model knows no frozen weights; use the time model, or remove the "
        "tensors' \"frozen\"");
  }
  return std::make_shared<const Graph>(std::move(graph));
}

}  // namespace shardwright
