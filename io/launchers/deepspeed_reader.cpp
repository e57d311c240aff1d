// Reads DeepSpeed's JSON file. Where a value is "auto", the Trainer of transformers fills it in.
#include <fmt/format.h>

#include <array>
#include <boost/algorithm/string.hpp>

#include "base/numbers.h"
#include "io/launchers/each_reader.h"

namespace shardwright {
namespace {

constexpr std::string_view kBatchKey = "train_batch_size";
constexpr std::string_view kMicroBatchKey = "train_micro_batch_size_per_gpu";
constexpr std::string_view kAccumulationKey = "gradient_accumulation_steps";

// A path is keys with dots between them.
std::optional<JsonField> setting_at(const JsonField& settings, std::string_view path) {
  const std::size_t dot = path.find('.');
  std::optional<JsonField> field = settings.find(path.substr(0, dot));
  if (!field || dot == std::string_view::npos) return field;
  return setting_at(*field, path.substr(dot + 1));
}

bool is_auto(const std::optional<JsonField>& field) { return field && field->value() == "auto"; }

// DeepSpeed takes numbers in quotes for most keys.
std::optional<std::int64_t> setting_count(const std::optional<JsonField>& field,
                                          std::int64_t least = 1) {
  constexpr std::int64_t kMost = 1 << 24;
  if (!field || is_auto(field)) return std::nullopt;
  const std::optional<std::int64_t> count =
      field->value().is_string() ? parse_whole_number(field->text()) : field->integer();
  if (count < least || count > kMost) {
    field->reject(fmt::format("a whole number from {} to {}, or \"auto\"", least, kMost));
  }
  return count;
}

bool is_turned_on(const std::optional<JsonField>& field) {
  if (!field || is_auto(field)) return false;
  const boost::json::value& value = field->value();
  if (value == "true" || value == "false") return value == "true";
  return field->flag();
}

std::int64_t read_zero_stage(const JsonField& settings) {
  const std::optional<JsonField> zero = settings.find("zero_optimization");
  if (!zero) return 0;
  if (zero->value().is_bool()) return zero->flag() ? 1 : 0;
  for (const auto& [key, field] : zero->members()) {
    if (key != "stage") continue;
    for (std::int64_t stage = 0; stage <= 3; ++stage) {
      if (field.value() == stage || field.value() == std::to_string(stage).c_str()) return stage;
    }
    field.reject("0, 1, 2 or 3");
  }
  return 0;
}

// Under AutoTP, DeepSpeed counts an example once for each of the devices that share it.
std::optional<std::int64_t> read_true_batch(const JsonField& settings, std::int64_t tensor,
                                            const Warn& warn) {
  const std::optional<std::int64_t> counted = setting_count(settings.find(kBatchKey));
  if (!counted || tensor == 1) return counted;
  if (*counted % tensor != 0) settings[kBatchKey].reject("a multiple of autotp_size");
  warn(fmt::format("{} counts each device of AutoTP as a replica, so a step has {} examples",
                   kBatchKey, *counted / tensor));
  return *counted / tensor;
}

// The batch is the micro-batch x the accumulation steps x the replicas. Any three give the fourth.
void read_batches(const JsonField& settings, const ProblemOptions& options, StatedLaunch& launch,
                  const Warn& warn) {
  GivenRecipe& recipe = launch.recipe;
  const auto batch = agreed_number(read_true_batch(settings, recipe.tensor, warn),
                                   given_dimension(options, "batch"), "--dim batch=");
  const auto size = setting_count(settings.find(kMicroBatchKey));
  const auto steps = setting_count(settings.find(kAccumulationKey));
  if (!options.devices && !(batch && size && steps)) {
    throw InputError("the number of devices does not follow from it; give --devices N");
  }
  const std::int64_t devices = options.devices.value_or(
      std::clamp<std::int64_t>(batch.value_or(1) / size.value_or(1) / steps.value_or(1), 1,
                               1 << 30) *
      recipe.tensor);
  recipe.data = replicas_on(devices, recipe);
  if (!batch && (!size || is_auto(settings.find(kAccumulationKey)))) {
    throw InputError("the batch does not follow from it; give all of it with --dim batch=N");
  }
  if (!size && is_auto(settings.find(kAccumulationKey))) {
    warn(
        fmt::format("{} and {} are both open, so one step of accumulation is predicted; write "
                    "either into the file",
                    kMicroBatchKey, kAccumulationKey));
  }
  const std::int64_t passes = recipe.data * steps.value_or(1);
  recipe.micro_batch = size ? *size : std::max<std::int64_t>(batch.value() / passes, 1);
  const double product = static_cast<double>(passes) * static_cast<double>(*recipe.micro_batch);
  launch.batch = batch.value_or(static_cast<std::int64_t>(std::min(product, 1e15)));
  if ((!steps && size) || static_cast<double>(launch.batch) == product) return;
  throw InputError(fmt::format(
      "a batch of {} is not {} replicas x a micro-batch of {} x {} steps of accumulation; make "
      "them agree",
      launch.batch, recipe.data, *recipe.micro_batch, steps.value_or(1)));
}

void read_deepspeed_precision(const JsonField& settings, StepOptions& step, const Warn& warn) {
  const auto bf16 =
      setting_at(settings, settings.find("bf16") ? "bf16.enabled" : "bfloat16.enabled");
  const auto fp16 = setting_at(settings, "fp16.enabled");
  if (is_turned_on(bf16) && is_turned_on(fp16)) {
    throw InputError("bf16 and fp16 are both enabled; keep one of them");
  }
  if (is_turned_on(bf16) || is_turned_on(fp16)) {
    set_from_file(&StepOptions::precision, "precision", is_turned_on(bf16) ? "bf16" : "fp16", step);
  } else if (!step.precision) {
    step.precision = is_auto(bf16) ? "bf16" : is_auto(fp16) ? "fp16" : "fp32";
    warn(
        fmt::format("it enables no precision itself, so {} is predicted; --precision gives another",
                    *step.precision));
  }
  if (const auto type = setting_at(settings, "data_types.grad_accum_dtype")) {
    const std::string name = type->text();
    if (name != "fp32" && name != "bf16" && name != "fp16") type->reject("fp32, bf16 or fp16");
    set_from_file(&StepOptions::gradient_precision, "gradient-precision", name, step);
  }
}

bool does_something(const boost::json::value& value) {
  return value != false && value != 0 && value != 1 && value != -1 && value != "none";
}

void warn_of_unpredicted_settings(const JsonField& settings, const Warn& warn) {
  constexpr auto kPaths = std::to_array<std::string_view>(
      {"zero_optimization.offload_optimizer.device", "zero_optimization.offload_param.device",
       "zero_optimization.cpu_offload", "zero_optimization.zero_hpz_partition_size",
       "zero_optimization.mics_shard_size", "zero_optimization.zero_quantized_weights",
       "zero_optimization.zero_quantized_gradients", "activation_checkpointing.cpu_checkpointing",
       "activation_checkpointing.partition_activations", "sequence_parallel_size", "pipeline",
       "amp.enabled", "torch_autocast.enabled", "compile.deepcompile"});
  for (const std::string_view path : kPaths) {
    if (path.starts_with("zero_") && settings.find("zero_optimization") &&
        settings["zero_optimization"].value().is_bool()) {
      continue;
    }
    const std::optional<JsonField> field = setting_at(settings, path);
    if (field && does_something(field->value())) warn_not_predicted(path, warn);
  }
  const auto optimizer = setting_at(settings, "optimizer.type");
  if (optimizer && !boost::icontains(optimizer->text(), "adam")) {
    warn("optimizer.type is not Adam; the prediction is for --optimizer, which is adam by default");
  }
}

// The model's own code recomputes. This section only adjusts that, but is the file's one sign of
// it.
Recompute read_checkpointing(const JsonField& settings, const Warn& warn) {
  const std::optional<JsonField> section = settings.find("activation_checkpointing");
  if (!section) return Recompute::never;
  if (!section->members().empty()) {
    warn(
        "it has activation_checkpointing, so every layer is predicted to be recomputed; if your "
        "model does not do that, remove the section");
  }
  return Recompute::always;
}

}  // namespace

StatedLaunch read_deepspeed_settings(const JsonField& settings, const ProblemOptions& options,
                                     const Warn& warn) {
  if (!settings.find(kBatchKey) && !settings.find(kMicroBatchKey) &&
      !settings.find("zero_optimization")) {
    throw InputError(fmt::format(
        "this JSON has none of {}, {} and zero_optimization; give DeepSpeed's file, or Megatron's "
        "arguments",
        kBatchKey, kMicroBatchKey));
  }
  StatedLaunch launch{.recipe = {}, .step = options.step};
  GivenRecipe& recipe = launch.recipe;
  recipe.zero = read_zero_stage(settings);
  recipe.tensor = std::max<std::int64_t>(
      setting_count(setting_at(settings, "tensor_parallel.autotp_size"), 0).value_or(1), 1);
  if (is_turned_on(setting_at(settings, "expert_parallel.enabled"))) {
    recipe.expert = setting_count(setting_at(settings, "expert_parallel.autoep_size")).value_or(1);
    recipe.expert_tensor = 1;
  }
  recipe.recompute = read_checkpointing(settings, warn);
  read_batches(settings, options, launch, warn);
  set_from_file(&StepOptions::launcher, "for", "deepspeed", launch.step);
  read_deepspeed_precision(settings, launch.step, warn);
  warn_of_unpredicted_settings(settings, warn);
  return launch;
}

}  // namespace shardwright
