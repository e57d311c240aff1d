#pragma once

#include <optional>
#include <string>

#include "planner/configurations.h"
#include "planner/model_cache.h"

namespace shardwright {

// Decides which configurations the planner considers, and what it does next with each. Its
// decisions depend on the nodes alone, and not on ranks, threads or time.
//
// It starts with the usual meshes, goes on to all with up to two axes, and then to those with three
// that are near the best. Within each step, every node that might beat the best plan is bounded,
// and those that still might are searched briefly.
class Branching {
 public:
  // Throws an InputError if the cost model refuses what the user has fixed.
  Branching(const PlannerInput& input, ModelCache& models, std::optional<std::int64_t> most_rounds);

  // Adds the first nodes, unless they are there.
  void start(Configurations& tree) const;
  // The node of one of the first meshes with this many micro-batches, which is added if it is new.
  std::size_t add(const Mesh& mesh, std::int64_t micro_batches, Configurations& tree) const;
  // Hands out the next batch of tasks, adding nodes as needed. None may be pending.
  void assign_tasks(Configurations& tree) const;
  // The node to search in depth once no tasks are left, if any is worth that.
  std::optional<std::size_t> next_to_search(const Configurations& tree,
                                            std::optional<std::size_t> current) const;

  // The meshes of the first step, and the numbers of micro-batches that the planner may choose.
  std::vector<Mesh> first_meshes() const;
  std::vector<std::int64_t> micro_batch_counts() const;
  // Empty if the user gave the mesh.
  std::string coverage(const Configurations& tree) const;
  // What a device must hold on any mesh, since weights, gradients and optimizer state must be
  // somewhere.
  Bytes least_state_bytes() const { return least_state_bytes_; }

 private:
  bool is_state_too_large() const { return least_state_bytes_ > input_.deployment.memory_limit; }
  PlannerNode root_on(const Mesh& mesh, bool is_usual) const;
  bool add_meshes(const std::vector<Mesh>& meshes, bool are_usual, Configurations& tree) const;
  void add_multiples(Configurations& tree) const;
  bool add_more_meshes(Configurations& tree) const;
  bool add_neighbours(Configurations& tree) const;
  std::optional<double> next_price_for(const PlannerNode& node, double hint, Cost cutoff) const;
  PlannerTask bounding_task_for(const PlannerNode& node, const Configurations& tree) const;
  void assign_bounds(Configurations& tree) const;
  PlannerTask brief_search_in(const Configurations& tree) const;
  void assign_brief_searches(Configurations& tree) const;
  void assign_dive(Configurations& tree) const;

  const PlannerInput& input_;
  std::int64_t most_rounds_;
  std::optional<MeshCatalogue> meshes_;  // Only if the planner chooses the mesh.
  std::int64_t batch_size_ = 1;
  bool inherits_bounds_ = false;
  Bytes least_state_bytes_ = 0;
  std::size_t edge_kind_count_ = 0;
};

}  // namespace shardwright
