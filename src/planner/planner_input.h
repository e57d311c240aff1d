#pragma once

#include <map>
#include <memory>
#include <string>

#include "cost/pipeline_choice.h"
#include "partition/mpi/ram.h"
#include "plan/priced_model.h"

namespace shardwright {

// A model, with what the user has fixed and what is left for the planner to choose.
struct PlannerInput {
  std::string file_name;  // For messages.
  std::shared_ptr<const Graph> graph;
  std::map<std::string, std::int64_t> dimensions;
  // If the planner chooses the mesh, this one only gives the number of devices of all stages. It
  // has no pipeline.
  Deployment deployment;
  bool chooses_mesh = false;
  bool chooses_micro_batches = false;
  PipelineChoice pipelines = {};
  std::optional<Launcher> launcher = {};
  Ram ram = {};

  bool has_choice() const {
    return chooses_mesh || chooses_micro_batches || pipelines.allows_stages();
  }
  std::int64_t device_count() const {
    return deployment.mesh.device_count() * (chooses_mesh ? 1 : pipelines.stages.value());
  }
  // Whether the planner bounds configurations and prices baselines before it searches in depth.
  bool is_explored() const { return deployment.cost_model == CostModel::time; }
  // Collective. Throws an InputError that starts with the file's name.
  std::unique_ptr<PricedModel> price(const Deployment& configuration, const Team& team = {}) const;
};

// The same on another number of devices. The planner must be choosing the mesh.
PlannerInput on_devices(PlannerInput input, std::int64_t devices);

// True if a rank can hold the problems of several configurations at once.
bool is_small(const Graph& graph);
// True if the graph has so many operators, or so many that differ, that even a brief search is
// slow. Its plans and baselines then come from relaxations, as far as those reach.
bool is_very_large(const Graph& graph);

}  // namespace shardwright
