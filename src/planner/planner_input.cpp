#include "planner/planner_input.h"

#include "mindspore/price_model.h"
#include "shardwright/error.h"

namespace shardwright {

bool PlannerInput::is_explored() const {
  return deployment.cost_model == CostModel::time && (has_choice() || !is_very_large(*graph));
}

std::unique_ptr<PricedModel> PlannerInput::price(const Deployment& configuration) const {
  try {
    return price_model(graph, configuration);
  } catch (const InputError& error) {
    throw InputError(file_name + ": " + error.what());
  }
}

PlannerInput on_devices(PlannerInput input, std::int64_t devices) {
  input.deployment.mesh = Mesh({{"data", devices}});
  return input;
}

bool is_small(const Graph& graph) {
  constexpr std::size_t kMostOperators = 5'000;
  return graph.operators().size() <= kMostOperators;
}

bool is_very_large(const Graph& graph) {
  constexpr std::size_t kMostOperators = 50'000;
  return graph.operators().size() > kMostOperators;
}

}  // namespace shardwright
