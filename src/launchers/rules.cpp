#include "launchers/rules.h"

#include <array>

#include "launchers/each_launcher.h"

namespace shardwright {

std::string_view Job::precision() const {
  const Training& training = deployment.training;
  if (training.product_format) return training.product_format == NumberFormat::fp8 ? "fp8" : "tf32";
  if (!training.precision && model == nullptr) return {};
  const std::string_view type = training.precision ? training.precision->name : model->type.name;
  if (type == "bfloat16") return "bf16";
  if (type == "float16") return "fp16";
  return type == "float32" ? "fp32" : type;
}

std::optional<std::int64_t> Job::window_of(const LayerConfig& layer) const {
  return layer.window && *layer.window < sequence ? layer.window : std::nullopt;
}

bool Job::has_windows() const {
  return std::ranges::any_of(
      model->layers, [&](const LayerConfig& layer) { return window_of(layer).has_value(); });
}

bool has_dense_layers(const TransformerConfig& model) {
  return !std::ranges::all_of(model.layers, &LayerConfig::has_experts);
}

const LauncherRules& rules_of(Launcher launcher) {
  static const std::array kRules{megatron_rules(), torchtitan_rules(), deepspeed_rules(),
                                 maxtext_rules()};
  return kRules[static_cast<std::size_t>(launcher)];
}

}  // namespace shardwright
