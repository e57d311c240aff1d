#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "cost/strategies/given_recipe.h"
#include "model/transformer/transformer.h"
#include "plan/figures.h"

namespace shardwright {

// The programs that people start their training with.
enum class Launcher : std::uint8_t { megatron, torchtitan, deepspeed, maxtext };

// As --for and --to take it. It is also the name of the launcher's stack.
std::string_view name_of(Launcher launcher);
// Case is ignored.
std::optional<Launcher> launcher_named(std::string_view name);

// The best recipe found with other degrees than the plan's.
struct RunnerUp {
  GivenRecipe recipe;
  Breakdown breakdown;
  std::string layout = {};  // As in a Launch.
};

// A plan in the terms that launchers take: what `export` needs, beside the plan's options.
struct Launch {
  std::optional<Launcher> launcher;  // Absent if `predict` was told of none.
  // Nothing in it is left to a default: it states the micro-batch, and with stages the schedule,
  // the chunks and, if the graph's blocks are its layers, those of each part. Absent if nothing
  // fits.
  std::optional<GivenRecipe> recipe;
  std::int64_t batch = 1;
  std::int64_t sequence = 1;
  std::shared_ptr<const TransformerConfig> model = {};  // Null unless the input is a config.json.
  // Only a search for the launcher fills in these two.
  std::string layout = {};  // The recipe in the launcher's own words.
  std::vector<RunnerUp> runners_up = {};
};

}  // namespace shardwright
