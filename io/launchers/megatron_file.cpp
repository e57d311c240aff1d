// Writes the arguments of Megatron's pretrain_gpt.py.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "io/launchers/each_file.h"
#include "io/launchers/megatron_layout.h"
#include "io/launchers/model_settings.h"

namespace shardwright {
namespace {

// Shell words, with one flag on each line.
class FlagLines {
 public:
  void add(std::string_view flag) { text_ += fmt::format("--{}\n", flag); }
  void add(std::string_view flag, const auto& value) {
    text_ += fmt::format("--{} {}\n", flag, shell_word(fmt::format("{}", value)));
  }
  void add_if(bool is_set, std::string_view flag, const auto&... value) {
    if (is_set) add(flag, value...);
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// A Python list with a 1 for each layer that passes the test, such as "[0]*3+[1]*58".
std::string layer_pattern(std::span<const LayerConfig> layers, const auto& test) {
  std::vector<std::string> runs;
  while (!layers.empty()) {
    const bool passes = test(layers.front());
    const auto differs = [&](const LayerConfig& layer) { return test(layer) != passes; };
    const auto length = std::ranges::find_if(layers, differs) - layers.begin();
    runs.push_back(length == 1 ? fmt::format("[{:d}]", passes)
                               : fmt::format("[{:d}]*{}", passes, length));
    layers = layers.subspan(length);
  }
  return fmt::format("{}", fmt::join(runs, "+"));
}

void add_cuts(const GivenRecipe& recipe, FlagLines& flags) {
  if (std::ranges::adjacent_find(recipe.layers, std::not_equal_to()) != recipe.layers.end()) {
    flags.add("pipeline-model-parallel-layout", megatron_layout(recipe.layers));
  } else if (recipe.chunks > 1) {
    flags.add("num-virtual-stages-per-pipeline-rank", *recipe.chunks);
  }
}

void add_degrees(const Job& job, const GivenRecipe& recipe, FlagLines& flags) {
  flags.add("tensor-model-parallel-size", recipe.tensor);
  flags.add("pipeline-model-parallel-size", recipe.stages);
  add_cuts(recipe, flags);
  flags.add("context-parallel-size", recipe.context);
  // A ring of point-to-point sends cannot apply a window.
  flags.add_if(recipe.context > 1 && job.has_windows(), "cp-comm-type", "all_gather");
  if (job.model->experts.count > 0) {
    flags.add("expert-model-parallel-size", recipe.expert);
    flags.add("expert-tensor-parallel-size",
              recipe.has_experts_on_tensor_axis() ? 1 : recipe.tensor);
  }
  flags.add_if(recipe.is_sequence_parallel, "sequence-parallel");
  flags.add("micro-batch-size", recipe.micro_batch.value());
  flags.add("global-batch-size", job.batch);
  flags.add("seq-length", job.sequence);
}

void add_memory_savers(const GivenRecipe& recipe, FlagLines& flags) {
  const std::int64_t instances = recipe.context * recipe.data / recipe.shard_count();
  flags.add_if(recipe.zero > 0, "use-distributed-optimizer");
  flags.add_if(recipe.zero > 0 && instances > 1, "num-distributed-optimizer-instances", instances);
  if (recipe.zero > 1) {
    flags.add("use-megatron-fsdp");
    flags.add("data-parallel-sharding-strategy",
              recipe.zero == 2 ? "optim_grads" : "optim_grads_params");
    flags.add("ckpt-format", "fsdp_dtensor");
  }
  flags.add_if(recipe.recompute == Recompute::selective, "recompute-granularity", "selective");
  if (recipe.recompute == Recompute::always) {
    flags.add("recompute-granularity", "full");
    flags.add("recompute-method", "uniform");
    flags.add("recompute-num-layers", 1);
  }
}

void add_precision(const Job& job, FlagLines& flags) {
  const bool is_fp16 = job.precision() == "fp16";
  flags.add(is_fp16 ? "fp16" : "bf16");
  flags.add_if(job.precision() == "fp8", "fp8-format", "hybrid");
  flags.add_if(is_fp16 && keeps_fp32_gradients(job), "accumulate-allreduce-grads-in-fp32");
  flags.add_if(!is_fp16 && !keeps_fp32_gradients(job), "grad-reduce-in-bf16");
  if (job.deployment.training.optimizer.name == "adam-bf16") {
    flags.add("use-precision-aware-optimizer");
    flags.add("exp-avg-dtype", "bf16");
    flags.add("exp-avg-sq-dtype", "bf16");
  }
}

// These are off unless they are written, and the predicted time counts on them.
void add_overlaps(const Job& job, const GivenRecipe& recipe, FlagLines& flags) {
  const bool has_replicas = recipe.context * recipe.data > 1;
  const bool is_within_node = recipe.tensor <= job.deployment.cluster.devices_per_node();
  flags.add_if(has_replicas, "overlap-grad-reduce");
  flags.add_if(has_replicas && recipe.zero > 0, "overlap-param-gather");
  flags.add_if(recipe.is_sequence_parallel && is_within_node, "tp-comm-overlap");
  flags.add("cross-entropy-loss-fusion");
  flags.add_if(job.model->experts.count > 0, "moe-permute-fusion");
  flags.add_if(job.deployment.stack.has_eager_attention, "attention-backend", "unfused");
}

void add_blocks(const TransformerConfig& model, const ModelSettings& settings, FlagLines& flags) {
  flags.add("num-layers", model.layers.size());
  flags.add("hidden-size", model.width);
  flags.add("ffn-hidden-size", model.mlp_width);
  flags.add("vocab-size", model.vocabulary_size);
  flags.add_if(!model.ties_embeddings, "untie-embeddings-and-output-weights");
  flags.add("normalization", model.norm == NormKind::rms ? "RMSNorm" : "LayerNorm");
  flags.add_if(model.family == "nemotron", "apply-layernorm-1p");
  flags.add("norm-epsilon", settings.norm_epsilon);
  flags.add_if(!model.attention.has_output_bias, "disable-bias-linear");
  flags.add_if(model.attention.has_input_bias, "add-qkv-bias");
  flags.add("attention-dropout", 0);
  flags.add("hidden-dropout", 0);
  if (settings.swiglu_limit > 0) {
    flags.add("quick-geglu");
    flags.add("glu-linear-offset", 1);
    flags.add("activation-func-clamp-value", settings.swiglu_limit);
  } else {
    flags.add_if(model.activation.type == "Swish", "swiglu");
    flags.add_if(model.activation.is_squared, "squared-relu");
  }
}

void add_windows(const Job& job, FlagLines& flags) {
  const std::vector<LayerConfig>& layers = job.model->layers;
  const auto slides = [&](const LayerConfig& layer) { return job.window_of(layer).has_value(); };
  const auto first = std::ranges::find_if(layers, slides);
  if (first == layers.end()) return;
  // Megatron counts the keys before a query's own.
  flags.add("window-size", fmt::format("{},0", first->window.value() - 1));
  flags.add_if(!std::ranges::all_of(layers, slides), "window-attn-skip-freq",
               layer_pattern(layers, slides));
}

void add_attention(const AttentionConfig& attention, FlagLines& flags) {
  flags.add("num-attention-heads", attention.head_count);
  flags.add_if(attention.normalises_heads || attention.latent, "qk-layernorm");
  flags.add_if(attention.has_sinks, "softmax-type", "learnable");
  if (const auto& latent = attention.latent) {
    flags.add("multi-latent-attention");
    if (latent->query_rank) flags.add("q-lora-rank", *latent->query_rank);
    flags.add("kv-lora-rank", latent->key_value_rank);
    flags.add("qk-head-dim", attention.head_width - latent->rotary_width);
    flags.add("qk-pos-emb-head-dim", latent->rotary_width);
    flags.add("v-head-dim", latent->value_width);
    return;
  }
  flags.add("kv-channels", attention.head_width);
  if (attention.key_value_head_count < attention.head_count) {
    flags.add("group-query-attention");
    flags.add("num-query-groups", attention.key_value_head_count);
  }
}

void add_yarn(const RopeSettings& rope, bool is_latent, FlagLines& flags, const Warn& warn) {
  flags.add("rotary-scaling-factor", rope.factor);
  flags.add("mscale", rope.mscale);
  flags.add("mscale-all-dim", rope.mscale_all_dim);
  if (is_latent) {
    const RopeSettings usual;
    flags.add("original-max-position-embeddings", rope.original_positions);
    if (rope.beta_fast != usual.beta_fast || rope.beta_slow != usual.beta_slow || !rope.truncates) {
      warn_not_carried("range of YaRN's frequencies", warn);
    }
    return;
  }
  flags.add("yarn-original-max-position-embeddings", rope.original_positions);
  flags.add("yarn-beta-fast", rope.beta_fast);
  flags.add("yarn-beta-slow", rope.beta_slow);
  flags.add_if(!rope.truncates, "no-yarn-correction-range-round-to-int");
}

void add_rope(const AttentionConfig& attention, const RopeSettings& rope, FlagLines& flags,
              const Warn& warn) {
  const bool is_latent = attention.latent.has_value();
  const std::string_view type = rope.type == "yarn" ? "yarn" : "rope";
  flags.add("position-embedding-type", is_latent ? "rope" : type);
  flags.add_if(is_latent, "rope-type", type);
  flags.add("rotary-base", std::llround(rope.base));
  if (attention.rotary_width) {
    flags.add("rotary-percent", static_cast<double>(*attention.rotary_width) /
                                    static_cast<double>(attention.head_width));
  }
  if (rope.type == "yarn") {
    add_yarn(rope, is_latent, flags, warn);
  } else if (rope.type == "llama3" && !is_latent) {
    flags.add("use-rope-scaling");
    flags.add("rope-scaling-factor", rope.factor);
    if (!rope.has_usual_llama3_bands()) warn_not_carried("bands of rope_scaling", warn);
  } else if (rope.type == "linear" && !is_latent && rope.factor == std::floor(rope.factor)) {
    flags.add("rotary-seq-len-interpolation-factor", std::llround(rope.factor));
  } else if (rope.type != "default") {
    warn_not_carried("rope_scaling", warn);
  }
}

void add_router(const ExpertsConfig& experts, const RouterSettings& router, FlagLines& flags,
                const Warn& warn) {
  const bool is_sigmoid = experts.scoring == "Sigmoid";
  // Megatron normalises the scores of a sigmoid always, and those of a single expert never.
  const bool normalises = experts.count_per_token > 1 && (is_sigmoid || experts.normalises_scores);
  if (normalises != experts.normalises_scores) warn_not_carried("norm_topk_prob", warn);
  flags.add("moe-router-topk", experts.count_per_token);
  flags.add_if(!is_sigmoid && !normalises, "moe-router-pre-softmax");
  flags.add_if(is_sigmoid, "moe-router-score-function", "sigmoid");
  flags.add_if(is_sigmoid, "moe-router-enable-expert-bias");
  flags.add_if(router.scale != 1, "moe-router-topk-scaling-factor", router.scale);
  flags.add_if(router.group_count > 1, "moe-router-num-groups", router.group_count);
  flags.add_if(router.group_count > 1, "moe-router-group-topk", router.groups_per_token);
  flags.add("moe-aux-loss-coeff", router.balance_loss);
}

void add_experts(const TransformerConfig& model, FlagLines& flags) {
  const ExpertsConfig& experts = model.experts;
  flags.add("num-experts", experts.count);
  flags.add("moe-ffn-hidden-size", experts.width);
  flags.add_if(has_dense_layers(model), "moe-layer-freq",
               layer_pattern(model.layers, std::mem_fn(&LayerConfig::has_experts)));
  if (experts.shared_width == 0) return;
  flags.add("moe-shared-expert-intermediate-size", experts.shared_width);
  flags.add_if(experts.gates_shared, "moe-shared-expert-gate");
}

void add_model(const Job& job, FlagLines& flags, const Warn& warn) {
  const TransformerConfig& model = *job.model;
  const ModelSettings settings = read_model_settings(model, warn);
  add_blocks(model, settings, flags);
  add_attention(model.attention, flags);
  add_windows(job, flags);
  flags.add("max-position-embeddings", std::max(settings.positions, job.sequence));
  if (!model.learned_positions) add_rope(model.attention, settings.rope, flags, warn);
  if (model.experts.count == 0) return;
  add_experts(model, flags);
  add_router(model.experts, settings.router, flags, warn);
}

// Tensor and context parallelism need their kernels to start in order, which FSDP refuses.
std::string_view megatron_environment(const GivenRecipe& recipe) {
  if (recipe.zero > 1) return "env -u CUDA_DEVICE_MAX_CONNECTIONS ";
  return recipe.tensor * recipe.context > 1 ? "CUDA_DEVICE_MAX_CONNECTIONS=1 " : "";
}

}  // namespace

LaunchFile megatron_file(const Job& job, const GivenRecipe& recipe,
                         const std::filesystem::path& path, const Warn& warn) {
  FlagLines flags;
  add_degrees(job, recipe, flags);
  add_memory_savers(recipe, flags);
  add_precision(job, flags);
  add_overlaps(job, recipe, flags);
  add_model(job, flags, warn);
  return {flags.text(),
          fmt::format("{}xargs {} pretrain_gpt.py < {}", megatron_environment(recipe),
                      torchrun_command(nodes_of(job, recipe)), path_word(path)),
          "After pretrain_gpt.py, add your data (--data-path), tokenizer (--tokenizer-type), "
          "learning rate (--lr) and --train-iters."};
}

}  // namespace shardwright
