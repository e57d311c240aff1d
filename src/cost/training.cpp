#include "cost/training.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "shardwright/error.h"

namespace shardwright {
namespace {

Optimizer optimizer_named(std::string_view name) {
  constexpr std::array kOptimizers{Optimizer{"adam", 2, 4}, Optimizer{"adam-bf16", 2, 2},
                                   Optimizer{"adam-8bit", 2, 1}, Optimizer{"momentum", 1, 4},
                                   Optimizer{"sgd", 0, 4}};
  std::vector<std::string_view> names;
  for (const Optimizer& optimizer : kOptimizers) {
    if (optimizer.name == name || (optimizer.name == "adam" && name == "adamw")) return optimizer;
    names.push_back(optimizer.name);
  }
  throw InputError(
      fmt::format("--optimizer must be one of {}, not '{}'", fmt::join(names, ", "), name));
}

std::optional<ElementType> precision_named(std::string_view option,
                                           const std::optional<std::string>& name) {
  if (!name) return std::nullopt;
  for (const auto& [brief, full] :
       {std::pair{"bf16", "bfloat16"}, {"fp16", "float16"}, {"fp32", "float32"}}) {
    if (name == brief || name == full) return element_type_named(full);
  }
  throw InputError(fmt::format("--{} must be bf16, fp16{} or fp32, not '{}'", option,
                               option == "precision" ? ", fp8, tf32" : "", *name));
}

}  // namespace

double Training::state_bytes(double weight_bytes) const {
  constexpr int kFull = kFloat32.bytes;
  const bool is_wide = optimizer.moment_bytes == kFull && weight_bytes > kFull;
  return optimizer.moment_count * (is_wide ? weight_bytes : optimizer.moment_bytes) +
         (weight_bytes < kFull ? kFull : 0);
}

Training training_from(const StepOptions& options) {
  Training training{optimizer_named(options.optimizer.value_or("adam")),
                    {},
                    precision_named("gradient-precision", options.gradient_precision)};
  training.shards_gradients = options.shard_gradients;
  training.frozen = options.frozen;
  training.lora_rank = options.lora_rank;
  if (options.precision == "fp8") {
    training.product_format = NumberFormat::fp8;
    training.precision = kBfloat16;
  } else if (options.precision == "tf32") {
    training.product_format = NumberFormat::tf32;
    training.precision = kFloat32;
  } else {
    training.precision = precision_named("precision", options.precision);
  }
  return training;
}

void write_training(const Training& training, StepOptions& options) {
  const auto name = [](const std::optional<ElementType>& type) {
    return type ? std::optional(std::string(type->name)) : std::nullopt;
  };
  options.optimizer = training.optimizer.name;
  options.precision = name(training.precision);
  if (training.product_format) {
    options.precision = training.product_format == NumberFormat::fp8 ? "fp8" : "tf32";
  }
  options.gradient_precision = name(training.gradient_precision);
  options.shard_gradients = training.shards_gradients;
  options.frozen = training.frozen;
  options.lora_rank = training.lora_rank;
}

std::string_view name_of(Recompute recompute) {
  constexpr std::array<std::string_view, 4> kNames{"never", "auto", "always", "selective"};
  return kNames[static_cast<std::size_t>(recompute)];
}

std::string_view name_of(Phase phase) {
  return phase == Phase::training ? "training" : "inference";
}

}  // namespace shardwright
