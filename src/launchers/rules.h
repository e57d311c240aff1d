#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "plan/launch.h"

// What each launcher can run. docs/launchers.md lists the rules.
namespace shardwright {

// What is to be trained, whatever its layout.
struct Job {
  const TransformerConfig* model = nullptr;  // Null unless the input is a config.json.
  std::int64_t batch = 1;
  std::int64_t sequence = 1;
  const Deployment& deployment;  // Only the cluster, the stack, the phase and `training` count.

  // As --precision takes it. Empty if neither the options nor a config.json state one.
  std::string_view precision() const;
  // The keys that a query of this layer sees, if they are fewer than the sequence.
  std::optional<std::int64_t> window_of(const LayerConfig& layer) const;
  bool has_windows() const;
};

bool has_dense_layers(const TransformerConfig& model);

struct LauncherRules {
  std::string_view title;  // As its makers write it, such as "MaxText".
  // What it can run but the cost model cannot price, such as "DualPipeV". May be empty.
  std::string_view unpriced;
  // Why it can run the job in no layout, and the remedy.
  std::optional<std::string> (*refusal_of)(const Job& job);
  // The first rule that a recipe breaks, such as "tp must divide the attention heads", or empty.
  // The job has no refusal, and the recipe is as in a Launch, except that `layers` may be empty
  // for cuts that are still open. A search calls this very often.
  std::string_view (*broken_rule)(const Job& job, const GivenRecipe& recipe);
  // The layout as the launcher's users would say it, without the layers of each part.
  std::string (*words_for)(const Job& job, const GivenRecipe& recipe);
  bool has_uneven_stages = false;    // If not, all parts have equally many layers.
  bool has_closest_experts = false;  // As in GivenRecipe.
};

const LauncherRules& rules_of(Launcher launcher);

}  // namespace shardwright
