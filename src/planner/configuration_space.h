#pragma once

#include <map>

#include "planner/configurations.h"
#include "planner/model_cache.h"

namespace shardwright {

// The configurations that the options allow, and the order in which they become nodes: first the
// usual meshes, then all with up to two axes, and then those with three that are near the best.
class ConfigurationSpace {
 public:
  // Throws an InputError if the cost model refuses what the user has fixed.
  ConfigurationSpace(const PlannerInput& input, ModelCache& models);

  // Adds the first nodes, unless they are there.
  void start(Configurations& tree) const;
  // The node of a configuration on one of the first meshes, which is added if it is new.
  std::size_t add(const Configuration& configuration, Configurations& tree) const;
  // Lets the nodes branch whose turn has come.
  void add_multiples(Configurations& tree) const;
  // Takes the next step in the order of meshes. Returns false if that adds nothing.
  bool add_more_meshes(Configurations& tree) const;

  // The meshes of the first step, and the numbers of micro-batches that the planner may choose.
  std::vector<Mesh> first_meshes(std::uint32_t stages = 1) const;
  std::vector<std::int64_t> micro_batch_counts() const;
  // Empty if the user gave the mesh.
  std::string coverage(const Configurations& tree) const;
  // What a device must hold on any mesh, since weights, gradients and optimizer state must be
  // somewhere.
  Bytes least_state_bytes() const { return least_state_bytes_; }
  // For the options of a plan file that has no plan, and so no schedule of its own.
  Pipeline any_pipeline_for(const Configuration& configuration) const;

 private:
  bool is_state_too_large() const { return least_state_bytes_ > input_.deployment.memory_limit; }
  std::vector<Schedule> schedules_for(const Configuration& configuration) const;
  void find_stage_counts(std::int64_t batch_size);
  void rule_out_everything(Configurations& tree) const;
  void add_context_axes(Configurations& tree) const;
  std::size_t add_node(PlannerNode node, Configurations& tree) const;
  PlannerNode root_on(const Mesh& mesh, std::uint32_t stages, bool is_usual) const;
  PlannerNode with_most_micro_batches(const Mesh& mesh, std::uint32_t stages) const;
  bool add_meshes_with_axes(std::size_t count, Configurations& tree) const;
  bool add_neighbours(Configurations& tree) const;
  void add_neighbours_of(const Configuration& centre, bool is_runner_up,
                         Configurations& tree) const;

  const PlannerInput& input_;
  std::vector<std::uint32_t> stage_counts_{1};
  std::map<std::uint32_t, MeshCatalogue>
      catalogues_;  // By stages, if the planner chooses the mesh.
  std::int64_t batch_size_ = 1;
  std::size_t block_count_ = 1;
  bool inherits_bounds_ = false;
  Bytes least_state_bytes_ = 0;
  std::size_t edge_kind_count_ = 0;
  // The arithmetic of a step that cannot be put off, if all devices share it evenly.
  double least_seconds_ = 0;
};

}  // namespace shardwright
