#include "launchers/each_launcher.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace shardwright {

std::optional<std::string> refusal_of_step(const Job& job, std::string_view title,
                                           std::span<const std::string_view> precisions) {
  if (job.deployment.phase != Phase::training) {
    return fmt::format("layouts for {} are for training; plan inference without --for", title);
  }
  if (is_among(job.precision(), precisions)) return std::nullopt;
  return fmt::format("the precision must be one of {} for {}; give one of them with --precision",
                     fmt::join(precisions, ", "), title);
}

std::optional<std::string> refusal_of_whole_job(const Job& job, std::string_view title,
                                                std::span<const std::string_view> optimizers) {
  const Training& training = job.deployment.training;
  if (job.model == nullptr) {
    return fmt::format(
        "{} builds the model from its shape; give its config.json, or plan --for deepspeed", title);
  }
  if (!training.frozen.empty() || training.lora_rank) {
    return fmt::format(
        "an export to {} cannot state frozen weights or adapters; plan --for deepspeed, or without "
        "--for",
        title);
  }
  if (is_among(training.optimizer.name, optimizers)) return std::nullopt;
  return fmt::format("an export to {} cannot state the optimizer {}; give --optimizer {}", title,
                     training.optimizer.name, fmt::join(optimizers, " or "));
}

std::string cannot_build(std::string_view title, std::string_view feature) {
  return fmt::format("{} cannot build {}; plan --for deepspeed, which takes any model", title,
                     feature);
}

bool splits_dense_mlps(const TransformerConfig& model, std::int64_t tensor) {
  return model.experts.shared_width % tensor == 0 &&
         (model.mlp_width % tensor == 0 || !has_dense_layers(model));
}

bool divides_experts(const TransformerConfig& model, std::int64_t expert) {
  return std::max<std::int64_t>(model.experts.count, 1) % expert == 0;
}

bool has_empty_part(const GivenRecipe& recipe) {
  const std::span layers(recipe.layers);
  return layers.size() > 2 && std::ranges::count(layers.subspan(1, layers.size() - 2), 0) > 0;
}

void LayoutWords::add(std::string_view words) {
  if (!text_.empty()) text_ += ", ";
  text_ += words;
}

void LayoutWords::add_degree(std::string_view name, std::int64_t degree) {
  if (degree > 1) add(fmt::format("{} {}", name, degree));
}

}  // namespace shardwright
