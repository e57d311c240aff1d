// Reads the arguments of Megatron's pretrain_gpt.py.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "base/numbers.h"
#include "io/launchers/each_reader.h"
#include "io/launchers/megatron_layout.h"
#include "io/launchers/megatron_shape.h"

namespace shardwright {
namespace {

constexpr auto kUnpredictedFlags =
    std::to_array<std::string_view>({"cpu-offloading-num-layers",
                                     "cuda-graph-impl",
                                     "deepspeed",
                                     "defer-embedding-wgrad-compute",
                                     "enable-cuda-graph",
                                     "fine-grained-activation-offloading",
                                     "first-last-layers-bf16",
                                     "fp4-format",
                                     "fp8-param-gather",
                                     "hybrid-layer-pattern",
                                     "main-grads-dtype",
                                     "main-params-dtype",
                                     "microbatch-group-size-per-virtual-pipeline-stage",
                                     "moe-enable-deepep",
                                     "moe-expert-capacity-factor",
                                     "moe-layer-recompute",
                                     "mtp-num-layers",
                                     "distribute-saved-activations",
                                     "optimizer-cpu-offload",
                                     "overlap-moe-expert-parallel-comm",
                                     "rampup-batch-size",
                                     "recompute-modules",
                                     "use-tp-pp-dp-mapping",
                                     "zero-stage"});

// Common flags that take no value.
bool is_megatron_switch(std::string_view name) {
  const auto starts = [&](std::string_view start) { return name.starts_with(start); };
  return std::ranges::any_of(
      std::to_array<std::string_view>({"use-", "no-", "overlap-", "disable-", "untie-", "bf16",
                                       "fp16", "swiglu", "sequence-parallel", "mock-data",
                                       "group-query-attention", "tp-comm-overlap"}),
      starts);
}

// Returns the place of the flag's value among `choices`.
std::optional<std::int64_t> chosen_value(const ScriptFlags& flags, std::string_view name,
                                         std::initializer_list<std::string_view> choices) {
  const std::optional<std::string> value = flags.text(name);
  if (!value) return std::nullopt;
  const auto* const choice = std::ranges::find(choices, *value);
  if (choice != choices.end()) return choice - choices.begin();
  throw InputError(fmt::format("{} must be one of {}, not '{}'", flags.place_of(name),
                               fmt::join(choices, ", "), *value));
}

// Scripts often leave these numbers to the scheduler, and then an option supplies them.
std::optional<std::int64_t> count_or_option(const ScriptFlags& flags, std::string_view name,
                                            std::optional<std::int64_t> given,
                                            std::string_view option) {
  return given && !flags.is_certain(name) ? given : agreed_number(flags.count(name), given, option);
}

std::int64_t read_world_size(const ScriptFlags& flags, std::optional<std::int64_t> given) {
  // torchrun also takes a range of nodes, and words such as "gpu".
  const auto number = [&](std::string_view name) {
    const bool is_number = flags.is_certain(name) && parse_whole_number(flags.text(name).value());
    return is_number ? flags.count(name) : std::nullopt;
  };
  const std::optional<std::int64_t> nodes = flags.mentions("nnodes") ? number("nnodes") : 1;
  const std::optional<std::int64_t> each = number("nproc-per-node");
  const auto in_file = nodes && each ? std::optional(*nodes * *each) : std::nullopt;
  if (const auto devices = agreed_number(in_file, given, "--devices ")) return *devices;
  throw InputError(
      "it has no numbers for torchrun's --nnodes and --nproc-per-node; give all devices with "
      "--devices N");
}

std::int64_t read_layer_count(const ScriptFlags& flags) {
  if (const auto count = flags.count("num-layers")) return *count;
  throw InputError("the stages' layers follow from --num-layers, which is missing; add it");
}

std::int64_t even_share(std::int64_t layers, std::int64_t parts) {
  if (layers >= 0 && (parts == 0 ? layers == 0 : layers % parts == 0)) {
    return parts == 0 ? 0 : layers / parts;
  }
  throw InputError(fmt::format(
      "{} layers cannot be shared evenly by {} parts of the pipeline; change the stages, or give "
      "--pipeline-model-parallel-layout",
      layers, parts));
}

// These two flags count the embedding and the loss as layers.
std::int64_t extra_layer(const ScriptFlags& flags, std::string_view end) {
  return flags.has(fmt::format("account-for-{}-in-pipeline-split", end)) ? 1 : 0;
}

std::int64_t counted_layers(const ScriptFlags& flags) {
  return read_layer_count(flags) + extra_layer(flags, "embedding") + extra_layer(flags, "loss");
}

std::int64_t read_chunks(const ScriptFlags& flags, std::int64_t stages) {
  if (const auto chunks = flags.count("num-virtual-stages-per-pipeline-rank")) return *chunks;
  const auto layers = flags.count("num-layers-per-virtual-pipeline-stage");
  if (!layers) return 1;
  const std::int64_t of_stage = even_share(counted_layers(flags), stages);
  if (of_stage % *layers == 0) return of_stage / *layers;
  throw InputError(fmt::format("{} must divide the {} layers of a stage",
                               flags.place_of("num-layers-per-virtual-pipeline-stage"), of_stage));
}

// The layers of each part, where only the first and the last stage may differ from the rest. Empty
// if the flags do not tell.
std::vector<std::int64_t> read_layers_by_ends(const ScriptFlags& flags, std::int64_t stages,
                                              std::int64_t chunks) {
  constexpr std::int64_t kMostParts = 100'000;
  const auto first = flags.count("decoder-first-pipeline-num-layers", 0);
  const auto last = flags.count("decoder-last-pipeline-num-layers", 0);
  const std::int64_t embedding = extra_layer(flags, "embedding");
  const std::int64_t loss = extra_layer(flags, "loss");
  if (!first && !last && embedding + loss == 0 && !flags.is_certain("num-layers")) return {};
  if (stages * chunks > kMostParts) throw InputError("the pipeline has too many parts; give fewer");
  const std::int64_t middle =
      even_share(counted_layers(flags) - first.value_or(0) - last.value_or(0),
                 stages - (first ? 1 : 0) - (last ? 1 : 0));
  std::vector<std::int64_t> layers;
  for (std::int64_t part = 0; part < stages * chunks; ++part) {
    const std::int64_t stage = part % stages;
    const auto own = stage == 0 ? first : stage == stages - 1 ? last : std::nullopt;
    layers.push_back(even_share(own.value_or(middle), chunks));
  }
  layers.front() = std::max<std::int64_t>(layers.front() - embedding, 0);
  layers.back() = std::max<std::int64_t>(layers.back() - loss, 0);
  return layers;
}

void read_pipeline(const ScriptFlags& flags, GivenRecipe& recipe) {
  constexpr std::string_view kLayout = "pipeline-model-parallel-layout";
  if (recipe.stages == 1) return;
  if (const std::optional<std::string> layout = flags.text(kLayout)) {
    recipe.layers =
        naming_file(flags.place_of(kLayout), [&] { return layers_of_megatron_layout(*layout); });
    if (std::ssize(recipe.layers) % recipe.stages != 0) {
      throw InputError(fmt::format("{} has {} parts; give a multiple of the {} stages",
                                   flags.place_of(kLayout), recipe.layers.size(), recipe.stages));
    }
    recipe.chunks = std::ssize(recipe.layers) / recipe.stages;
  } else {
    recipe.chunks = read_chunks(flags, recipe.stages);
    recipe.layers = read_layers_by_ends(flags, recipe.stages, *recipe.chunks);
  }
  recipe.schedule = recipe.chunks > 1 ? ScheduleKind::interleaved : ScheduleKind::one_f_one_b;
}

void read_zero(const ScriptFlags& flags, GivenRecipe& recipe) {
  constexpr std::string_view kInstances = "num-distributed-optimizer-instances";
  if (flags.has("use-megatron-fsdp") || flags.has("use-custom-fsdp")) {
    recipe.zero = chosen_value(flags, "data-parallel-sharding-strategy",
                               {"no_shard", "optim", "optim_grads", "optim_grads_params"})
                      .value_or(3);
  } else {
    recipe.zero = flags.has("use-torch-fsdp2") ? 3 : flags.has("use-distributed-optimizer") ? 1 : 0;
  }
  const std::int64_t instances = flags.count(kInstances).value_or(1);
  if (recipe.zero == 0 || instances == 1) return;
  const std::int64_t replicas = recipe.context * recipe.data;
  if (replicas % instances != 0) {
    throw InputError(
        fmt::format("{} must divide dp x cp, which is {}", flags.place_of(kInstances), replicas));
  }
  recipe.shard_group = replicas / instances;
}

Recompute read_granularity(const ScriptFlags& flags, const Warn& warn) {
  if (flags.has("recompute-activations")) return Recompute::selective;
  if (flags.has("checkpoint-activations")) return Recompute::always;
  const auto granularity = chosen_value(flags, "recompute-granularity", {"selective", "full"});
  if (granularity != 1) return granularity ? Recompute::selective : Recompute::never;
  if (flags.text("recompute-method") == "block" || flags.count("recompute-num-layers") > 1) {
    warn(flags.place_of("recompute-granularity") +
         " is predicted as if every layer were recomputed on its own, whatever --recompute-method "
         "and --recompute-num-layers say");
  }
  return Recompute::always;
}

GivenRecipe read_megatron_recipe(const ScriptFlags& flags, const ProblemOptions& options,
                                 const Warn& warn) {
  GivenRecipe recipe;
  recipe.tensor = flags.count("tensor-model-parallel-size").value_or(1);
  recipe.stages = flags.count("pipeline-model-parallel-size").value_or(1);
  recipe.context = flags.count("context-parallel-size").value_or(1);
  recipe.expert = flags.count("expert-model-parallel-size").value_or(1);
  recipe.expert_tensor = flags.count("expert-tensor-parallel-size").value_or(recipe.tensor);
  recipe.data = replicas_on(read_world_size(flags, options.devices), recipe);
  recipe.micro_batch = flags.count("micro-batch-size");
  recipe.is_sequence_parallel = flags.has("sequence-parallel") && recipe.tensor > 1;
  recipe.recompute = read_granularity(flags, warn);
  read_pipeline(flags, recipe);
  read_zero(flags, recipe);
  return recipe;
}

void read_megatron_optimizer(const ScriptFlags& flags, StepOptions& step, const Warn& warn) {
  const std::string name = flags.text("optimizer").value_or("adam");
  const std::string first = flags.text("exp-avg-dtype").value_or("fp32");
  const std::string second = flags.text("exp-avg-sq-dtype").value_or("fp32");
  const auto is_half = [](std::string_view type) { return type == "bf16" || type == "fp16"; };
  if (name == "sgd") {
    set_from_file(&StepOptions::optimizer, "optimizer", "momentum", step);
  } else if (name != "adam") {
    warn_not_predicted(flags.place_of("optimizer"), warn);
  } else if (is_half(first) && is_half(second)) {
    set_from_file(&StepOptions::optimizer, "optimizer", "adam-bf16", step);
  } else if (first != "fp32" || second != "fp32") {
    warn_not_predicted(flags.place_of(first != "fp32" ? "exp-avg-dtype" : "exp-avg-sq-dtype"),
                       warn);
  }
}

StepOptions read_megatron_step(const ScriptFlags& flags, StepOptions step, const Warn& warn) {
  set_from_file(&StepOptions::launcher, "for", "megatron", step);
  if (flags.has("bf16") && flags.has("fp16")) {
    throw InputError(flags.place_of("fp16") + " contradicts --bf16; keep one of them");
  }
  if (flags.has("fp8-format") || flags.has("bf16") || flags.has("fp16")) {
    const auto* const name = flags.has("fp8-format") ? "fp8" : flags.has("bf16") ? "bf16" : "fp16";
    set_from_file(&StepOptions::precision, "precision", name, step);
  } else if (!step.precision) {
    warn("there is neither --bf16 nor --fp16, so Megatron would train in fp32, as is predicted");
    step.precision = "fp32";
  }
  if (flags.has("accumulate-allreduce-grads-in-fp32") || flags.has("grad-reduce-in-bf16")) {
    set_from_file(&StepOptions::gradient_precision, "gradient-precision",
                  flags.has("accumulate-allreduce-grads-in-fp32") ? "fp32" : "bf16", step);
  }
  if (flags.text("attention-backend") == "unfused") {
    set_from_file(&StepOptions::attention, "attention", "eager", step);
  }
  read_megatron_optimizer(flags, step, warn);
  return step;
}

// The stack `megatron` was fitted to runs that hide this traffic.
void warn_of_missing_overlaps(const ScriptFlags& flags, const GivenRecipe& recipe,
                              const Warn& warn) {
  const bool has_replicas = recipe.context * recipe.data > 1;
  std::vector<std::string_view> missing;
  for (const auto& [name, applies] : {std::pair{"overlap-grad-reduce", has_replicas},
                                      {"overlap-param-gather", has_replicas && recipe.zero == 1},
                                      {"tp-comm-overlap", recipe.is_sequence_parallel}}) {
    if (applies && !flags.mentions(name)) missing.emplace_back(name);
  }
  if (missing.empty()) return;
  warn(fmt::format(
      "the prediction counts on --{}, which the file lacks; add that, or predict with --stack "
      "megatron-core, which hides no traffic",
      fmt::join(missing, " and --")));
}

void warn_of_unpredicted_flags(const ScriptFlags& flags, const Warn& warn) {
  for (const std::string_view name : kUnpredictedFlags) {
    if (flags.mentions(name)) warn_not_predicted(flags.place_of(name), warn);
  }
  if (flags.is_certain("cp-comm-type") && flags.text("cp-comm-type").value().starts_with("a2a")) {
    warn_not_predicted(flags.place_of("cp-comm-type"), warn);
  }
  flags.warn_of_unset_variables(is_megatron_switch);
}

}  // namespace

StatedLaunch read_megatron_arguments(std::string_view text, const ProblemOptions& options,
                                     const Warn& warn) {
  const ScriptFlags flags(text, warn);
  if (!flags.has("micro-batch-size")) {
    throw InputError(
        "it has no --micro-batch-size, which Megatron needs; give the arguments of "
        "pretrain_gpt.py, "
        "a script that starts it, or DeepSpeed's JSON file");
  }
  StatedLaunch launch{read_megatron_recipe(flags, options, warn)};
  launch.batch =
      count_or_option(flags, "global-batch-size", given_dimension(options, "batch"), "--dim batch=")
          .value_or(launch.recipe.data * launch.recipe.micro_batch.value());
  launch.sequence =
      count_or_option(flags, "seq-length", given_dimension(options, "sequence"), "--dim sequence=");
  launch.step = read_megatron_step(flags, options.step, warn);
  launch.shape = read_megatron_shape(flags);
  warn_of_unpredicted_flags(flags, warn);
  if (!options.step.stack) warn_of_missing_overlaps(flags, launch.recipe, warn);
  return launch;
}

}  // namespace shardwright
