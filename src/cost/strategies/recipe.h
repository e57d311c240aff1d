#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cost/strategies/node_choice.h"
#include "cost/time/model_source.h"

namespace shardwright {

// One way to shard every layer alike, as Megatron and torchtitan do. Each mesh axis is a data, a
// context or a tensor axis.
struct Recipe {
  AxisSet data = 0;
  AxisSet context = 0;
  AxisSet tensor = 0;
  // These two are subsets of the data and context axes.
  AxisSet expert = 0;
  AxisSet shard = 0;              // Weights are stored in shards over these axes, as in FSDP.
  bool shards_optimizer = false;  // ZeRO-1 over the remaining data and context axes.
  bool recomputes = false;
  AxisSet whole_optimizer = 0;  // The exceptions to `shards_optimizer`.
  // Whether the tensor axes split the sequence between the products. If absent, they may.
  std::optional<bool> is_sequence_parallel = {};

  bool operator==(const Recipe&) const = default;
};

// Whether the node has a loop or a dimension over the batch or the sequence, as `mark` says.
bool has_mark(Batching::Marks mark, const NodeKind& kind);

// For each kind of node, the strategies that depart least from the recipe. What that leaves open,
// such as which projections are cut by rows and which by columns, is for a search to settle.
StrategyFilter filter_for(const Recipe& recipe, const TimeModel& model);

struct NamedRecipe {
  std::string name;
  Recipe recipe;
};

// The recipes that people usually run on the model's mesh, without recomputation.
std::vector<NamedRecipe> baselines_for(const TimeModel& model);

// Whether every product is cut into equal pieces.
bool splits_evenly(const TimeModel& model, std::span<const NodeChoice> choices);

// Gives each axis the use that it has in most of the plan's arithmetic, or of its weights.
Recipe nearest_recipe(const TimeModel& model, std::span<const NodeChoice> choices);

}  // namespace shardwright
