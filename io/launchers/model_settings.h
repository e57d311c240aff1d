#pragma once

#include <optional>
#include <string>

#include "base/warn.h"
#include "model/transformer/transformer.h"

// The settings of a config.json that change what a model computes, but not its graph.
namespace shardwright {

struct RopeSettings {
  double base = 0;
  std::string type;  // As in transformers: "default", "linear", "llama3", "yarn" or another.
  double factor = 1;
  std::int64_t original_positions = 0;
  // These two are for "llama3".
  double low_frequency_factor = 1;
  double high_frequency_factor = 4;
  // The rest is for "yarn".
  double beta_fast = 32;
  double beta_slow = 1;
  double mscale = 1;
  double mscale_all_dim = 0;
  bool truncates = true;

  // Whether the bands are those of Llama 3.1, which some launchers have as constants.
  bool has_usual_llama3_bands() const {
    return low_frequency_factor == 1 && high_frequency_factor == 4 && original_positions == 8192;
  }
};

struct RouterSettings {
  double scale = 1;
  std::int64_t group_count = 1;  // A token's experts are chosen from only some of the groups.
  std::int64_t groups_per_token = 1;
  double balance_loss = 0;  // The coefficient of the auxiliary loss.
};

struct ModelSettings {
  std::int64_t positions = 0;
  double norm_epsilon = 0;
  RopeSettings rope = {};
  RouterSettings router = {};
  double swiglu_limit = 0;  // Only gpt-oss has one.
  std::optional<double> attention_cap = {};
  std::optional<double> logit_cap = {};
  std::optional<double> query_scalar = {};  // Scores are divided by its root, not by the width's.
};

// An absent key has its default in transformers. Warns of settings that no export carries over.
ModelSettings read_model_settings(const TransformerConfig& model, const Warn& warn);

// Warns that the exported model differs from its config.json in `setting`.
void warn_not_carried(std::string_view setting, const Warn& warn);

}  // namespace shardwright
