#pragma once

#include <algorithm>
#include <span>

#include "launchers/rules.h"

// The rules of each launcher, and what they have in common.
namespace shardwright {

LauncherRules megatron_rules();
LauncherRules torchtitan_rules();
LauncherRules deepspeed_rules();
LauncherRules maxtext_rules();

inline bool is_among(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

// Refuses inference, and a precision that is not among `precisions`.
std::optional<std::string> refusal_of_step(const Job& job, std::string_view title,
                                           std::span<const std::string_view> precisions);
// Refuses what no file can say that holds both the model and its optimizer: a model without a
// config.json, frozen weights, adapters, and an optimizer that is not among `optimizers`.
std::optional<std::string> refusal_of_whole_job(const Job& job, std::string_view title,
                                                std::span<const std::string_view> optimizers);
// Such as "Megatron cannot build ALiBi; ...", with the remedy.
std::string cannot_build(std::string_view title, std::string_view feature);

// Whether tp divides the width of each MLP that all tokens pass.
bool splits_dense_mlps(const TransformerConfig& model, std::int64_t tensor);
bool divides_experts(const TransformerConfig& model, std::int64_t expert);
// Whether a part between the first and the last has nothing to run.
bool has_empty_part(const GivenRecipe& recipe);

// A list such as "TP 4, DP 32, sequence parallel".
class LayoutWords {
 public:
  void add(std::string_view words);
  // A degree of 1 goes without saying.
  void add_degree(std::string_view name, std::int64_t degree);
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace shardwright
