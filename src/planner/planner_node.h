#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/pack.h"
#include "cost/time/time_model.h"
#include "layout/mesh.h"
#include "plan/alternatives.h"
#include "planner/columns.h"
#include "planner/relaxation/prices.h"
#include "search/search.h"

namespace shardwright {

// A short piece of work on one configuration. Its result depends on nothing outside this and the
// node, so any group of ranks can do it.
struct PlannerTask {
  enum class Kind : std::uint8_t {
    none,
    glance,     // With stages only. Finds the work bound, which is quick.
    bound,      // Solves relaxations, until they rule the node out or their bound stops rising.
    baselines,  // Prices the usual recipes.
    dive,       // Looks for a plan among the strategies that the relaxations use.
    search,     // Searches all strategies. With stages, it takes the next few of the listed cuts.
  };

  Kind kind = Kind::none;
  Cost cutoff = kForbidden;        // The work stops once the bound is this high.
  std::int64_t rounds = 0;         // For each search.
  Cost plan_to_beat = kForbidden;  // The cost of the best plan of all nodes.

  bool is_pending() const { return kind != Kind::none; }
};

// What the planner chooses before it turns to cuts and strategies.
struct Configuration {
  Mesh mesh;  // Of one stage.
  std::int64_t micro_batches = 1;
  std::uint32_t stages = 1;
};

// A dive that is still to come. Without stages there is just one.
struct Prospect {
  ScheduleKind kind = ScheduleKind::one_f_one_b;
  std::uint32_t chunks = 1;
  Cost estimate = 0;
};

// How far a node with stages has got with the cuts that its bound leaves open.
struct CutProof {
  Cost cutoff = 0;  // The cuts were listed for this cutoff.
  std::int64_t searched_count = 0;
  Cost least_bound = kForbidden;  // Of those that have been searched.
};

// A configuration, and what is known of its plans.
struct PlannerNode : Configuration {
  bool is_usual = false;  // The mesh is one that people commonly use, so it gets baselines.
  // True if the node also answers for the multiples of its number of micro-batches. Once it has a
  // bound, it branches: its multiples by a prime become nodes of their own.
  bool covers_multiples = false;
  bool has_branched = false;
  bool has_neighbours = false;  // The meshes near this one have been made nodes.

  // What is known of the node without any work on it, as a rule from a divisor of its
  // micro-batches.
  Cost inherited_bound = 0;
  // A bound that leaves the activations' memory aside. More micro-batches seldom beat it.
  Cost work_bound = 0;
  // The cutoff at which its relaxations were broken off, or kForbidden if they were not. It is 0
  // until they have been tried under the present memory limit.
  Cost bounded_to = 0;
  std::vector<Prices> prices = {};       // Of its relaxations. Without stages, the best come last.
  std::vector<Prospect> prospects = {};  // The most promising first.
  CutProof proof = {};
  std::int64_t rounds_searched = 0;
  // Once the node's search has ended, and all that follows it: the gap that this aimed at.
  // Searching again would only find the same plan.
  double settled_to_gap = std::numeric_limits<double>::infinity();
  // Its search in depth would not fit in this run's RAM. A checkpoint does not store that.
  bool lacks_ram = false;
  // Only the nodes with about the cheapest plan keep their strategies.
  Solution best = nothing_found();
  Pipeline pipeline =
      {};  // That of the best plan, or else of the one that came nearest to fitting.
  Bytes least_peak = kNoMemoryLimit;  // The least peak memory of any plan seen, fitting or not.
  bool has_baselines = false;
  std::vector<UniformPlan> baselines = {};
  std::string refusal = {};  // The error that the cost model gave for this configuration, if any.

  PlannerTask task = {};
  SearchStatistics statistics = {};  // From its latest search in this run. They are not saved.

  // No plan of this configuration costs less. kForbidden if it has none.
  Cost lower_bound() const;
  bool is_bounded() const;
  // What a search of the node minimises, if the node has no stages.
  Objective objective() const;
  // Collective. Takes in a search's plan and bound. `model` has the plan's cuts.
  void learn(const TimeModel& model, Solution found, const Communicator& ranks);
  void persist(const Columns& columns);
};

// A node as bytes, to send it to other ranks.
Buffer to_bytes(PlannerNode node);
PlannerNode node_from_bytes(std::span<const std::byte> bytes);

}  // namespace shardwright
