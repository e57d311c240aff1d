#pragma once

#include <map>
#include <memory>
#include <string>

#include "plan/priced_model.h"

namespace shardwright {

// A model, with what the user has fixed and what is left for the planner to choose.
struct PlannerInput {
  std::string file_name;  // For messages.
  std::shared_ptr<const Graph> graph;
  std::map<std::string, std::int64_t> dimensions;
  // If the planner chooses the mesh, this one only gives the number of devices.
  Deployment deployment;
  bool chooses_mesh = false;
  bool chooses_micro_batches = false;

  bool has_choice() const { return chooses_mesh || chooses_micro_batches; }
  // Whether the planner bounds configurations and prices baselines before it searches in depth.
  bool is_explored() const;
  // Throws an InputError that starts with the file's name.
  std::unique_ptr<PricedModel> price(const Deployment& configuration) const;
};

// True if a rank can hold the problems of several configurations at once.
bool is_small(const Graph& graph);
// True if the graph is so large that baselines and recomputation would slow its search notably.
bool is_very_large(const Graph& graph);

}  // namespace shardwright
