#pragma once

#include <span>
#include <string>
#include <vector>

#include "cost/time/model_source.h"

namespace shardwright {

// One way to treat every layer, such as Megatron or torchtitan launch. Each axis has one of the
// first three uses.
struct Recipe {
  AxisSet data = 0;
  AxisSet context = 0;
  AxisSet tensor = 0;
  // Of the data and context axes.
  AxisSet expert = 0;
  AxisSet shard = 0;              // Over which weights are stored in pieces, as in FSDP.
  bool shards_optimizer = false;  // Over the others, as in ZeRO's first stage.
  bool recomputes = false;

  bool operator==(const Recipe&) const = default;
};

// For each kind of node, the strategies that depart least from the recipe. What that leaves open,
// such as which projections are cut by rows and which by columns, is for a search to settle.
StrategyFilter filter_for(const Recipe& recipe, const TimeModel& model);

struct NamedRecipe {
  std::string name;
  Recipe recipe;
};

// The usual ones, without recomputation.
std::vector<NamedRecipe> baselines_for(const TimeModel& model);

// Whether every product is cut into equal pieces.
bool splits_evenly(const TimeModel& model, std::span<const Strategy> strategies);

// Gives each axis the use that it has in most of the plan's arithmetic, or of its weights.
Recipe nearest_recipe(const TimeModel& model, std::span<const Strategy> strategies);

}  // namespace shardwright
