#include "planner/planner_input.h"

#include "mindspore/price_model.h"
#include "shardwright/error.h"

namespace shardwright {

std::unique_ptr<PricedModel> PlannerInput::price(const Deployment& configuration,
                                                 const Team& team) const {
  try {
    return price_model(graph, configuration, team);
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
  return graph.operators().size() <= kMostOperators && !is_very_large(graph);
}

bool is_very_large(const Graph& graph) {
  constexpr std::size_t kMostOperators = 50'000;
  constexpr std::size_t kMostDistinctRules = 2'000;
  return graph.operators().size() > kMostOperators || graph.rule_count() > kMostDistinctRules;
}

}  // namespace shardwright
