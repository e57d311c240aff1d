// Writes MaxText's YAML file.
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "io/launchers/each_file.h"
#include "io/launchers/model_settings.h"
#include "launchers/maxtext.h"

namespace shardwright {
namespace {

class YamlLines {
 public:
  void heading(std::string_view text) { text_ += fmt::format("\n# {}\n", text); }
  void add(std::string_view key, const auto& value) {
    text_ += fmt::format("{}: {}\n", key, value);
  }
  // YAML 1.1 takes 1e-05 for a string, and 1.0e-05 for a number.
  void add(std::string_view key, double value) {
    std::string number = fmt::format("{}", value);
    const std::size_t exponent = number.find('e');
    if (exponent != std::string::npos && number.find('.') == std::string::npos) {
      number.insert(exponent, ".0");
    }
    add(key, number);
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

void set_mesh(const Job& job, const GivenRecipe& recipe, YamlLines& yaml) {
  std::int64_t left_in_slice = devices_per_slice(job, recipe);
  yaml.add("hardware", "gpu");
  yaml.add("num_slices", recipe.device_count() / left_in_slice);
  for (const MaxTextAxis& axis : maxtext_axes(recipe)) {
    const std::int64_t inside = std::gcd(axis.size, left_in_slice);
    left_in_slice /= inside;
    yaml.add(fmt::format("ici_{}_parallelism", axis.name), inside);
    yaml.add(fmt::format("dcn_{}_parallelism", axis.name), axis.size / inside);
  }
  yaml.add("shard_optimizer_over_data", recipe.zero == 1);
  // MaxText would stop at replicated weights, whose memory the plan has counted.
  yaml.add("sharding_tolerance", 1);
  // Only the ring takes packed sequences and sliding windows.
  if (recipe.context > 1) yaml.add("context_parallel_strategy", "ring");
  if (recipe.stages == 1) return;
  yaml.add("num_layers_per_pipeline_stage", recipe.layers.front());
  yaml.add("num_pipeline_repeats", 1);
  yaml.add("num_pipeline_microbatches", recipe.schedule_for(job.batch).micro_batches);
}

// MaxText multiplies this by the devices and rounds down, so it must not be a little too small.
double examples_per_device(std::int64_t examples, std::int64_t devices) {
  const auto total = static_cast<double>(examples);
  const double share = total / static_cast<double>(devices);
  return share * static_cast<double>(devices) < total ? std::nextafter(share, total) : share;
}

void set_step(const Job& job, const GivenRecipe& recipe, YamlLines& yaml) {
  constexpr std::int64_t kDocumentsPerSequence = 32;  // As in MaxText's own files for GPUs.
  const std::int64_t passes = recipe.stages > 1 ? 1 : recipe.schedule_for(job.batch).micro_batches;
  yaml.add("per_device_batch_size", examples_per_device(job.batch / passes, recipe.device_count()));
  yaml.add("gradient_accumulation_steps", passes);
  yaml.add("max_target_length", job.sequence);
  yaml.add("remat_policy", recipe.recompute == Recompute::always      ? "full"
                           : recipe.recompute == Recompute::selective ? "minimal"
                                                                      : "none");
  yaml.add("attention",
           job.deployment.stack.has_eager_attention ? "dot_product" : "cudnn_flash_te");
  yaml.add("max_segments_per_seq", kDocumentsPerSequence);
  yaml.add("dtype", "bfloat16");
  yaml.add("grad_dtype", keeps_fp32_gradients(job) ? "float32" : "bfloat16");
  if (job.precision() == "fp8") yaml.add("quantization", "fp8");
}

std::string mlp_activations(const TransformerConfig& model) {
  if (model.family == "gpt_oss") return "[sigmoid, linear]";
  const std::string& type = model.activation.type;
  const std::string_view name = type == "Swish" ? "silu" : type == "Gelu" ? "gelu" : "relu";
  return fmt::format("[{}{}]", name, model.style == BlockStyle::llama ? ", linear" : "");
}

void set_blocks(const TransformerConfig& model, const ModelSettings& settings, YamlLines& yaml) {
  yaml.add("decoder_block", maxtext_block_of(model.family));
  // One of MaxText's layers of Gemma 2 is a pair of the model's.
  yaml.add("base_num_decoder_layers", model.layers.size() / (model.family == "gemma2" ? 2 : 1));
  yaml.add("base_emb_dim", model.width);
  yaml.add("base_mlp_dim", has_dense_layers(model) ? model.mlp_width : model.experts.width);
  yaml.add("mlp_activations", mlp_activations(model));
  yaml.add("vocab_size", model.vocabulary_size);
  yaml.add("logits_via_embedding", model.ties_embeddings);
  yaml.add("normalize_embedding_logits", false);
  yaml.add("normalization_layer_epsilon", settings.norm_epsilon);
  yaml.add("enable_dropout", false);
  if (!model.names.norm_after_mlp.empty()) {
    yaml.add("use_post_attn_norm", true);
    yaml.add("use_post_ffw_norm", true);
  }
  if (settings.logit_cap) yaml.add("final_logits_soft_cap", *settings.logit_cap);
}

void set_latent_attention(const AttentionConfig& attention, YamlLines& yaml) {
  const LatentAttentionConfig& latent = attention.latent.value();
  yaml.add("attention_type", "mla");
  yaml.add("q_lora_rank", latent.query_rank.value_or(0));
  yaml.add("kv_lora_rank", latent.key_value_rank);
  yaml.add("qk_nope_head_dim", attention.head_width - latent.rotary_width);
  yaml.add("qk_rope_head_dim", latent.rotary_width);
  yaml.add("v_head_dim", latent.value_width);
}

void set_attention(const Job& job, const ModelSettings& settings, YamlLines& yaml,
                   const Warn& warn) {
  const AttentionConfig& attention = job.model->attention;
  yaml.add("base_num_query_heads", attention.head_count);
  yaml.add("base_num_kv_heads", attention.key_value_head_count);
  if (attention.latent) return set_latent_attention(attention, yaml);
  yaml.add("head_dim", attention.head_width);
  yaml.add("attention_bias", attention.has_input_bias);
  yaml.add("use_qk_norm", attention.normalises_heads);
  if (attention.has_sinks) yaml.add("attention_sink", true);
  if (has_paired_layers(*job.model)) {
    yaml.add("sliding_window_size", job.model->layers.front().window.value_or(job.sequence));
  }
  if (settings.attention_cap) {
    yaml.add("attn_logits_soft_cap", *settings.attention_cap);
    // cuDNN's attention ignores the cap.
    if (!job.deployment.stack.has_eager_attention) warn_not_carried("attn_logit_softcapping", warn);
  }
  if (settings.query_scalar && settings.query_scalar != static_cast<double>(attention.head_width)) {
    warn_not_carried("query_pre_attn_scalar", warn);
  }
}

void set_yarn(const ModelSettings& settings, bool is_latent, YamlLines& yaml, const Warn& warn) {
  const RopeSettings& rope = settings.rope;
  yaml.add("rope_type", "yarn");
  yaml.add("rope_factor", rope.factor);
  yaml.add("max_position_embeddings", settings.positions);
  yaml.add("original_max_position_embeddings", rope.original_positions);
  yaml.add("beta_fast", rope.beta_fast);
  yaml.add("beta_slow", rope.beta_slow);
  yaml.add("rope_truncate", rope.truncates);
  yaml.add("rope_interleave", is_latent);
  yaml.add("rope_attention_scaling", !is_latent);
  if (!is_latent) return;
  yaml.add("mscale", rope.mscale_all_dim);
  if (rope.mscale != rope.mscale_all_dim) warn_not_carried("mscale", warn);
}

void set_rope(const ModelSettings& settings, bool is_latent, YamlLines& yaml, const Warn& warn) {
  constexpr double kLlama31Factor = 8;
  const RopeSettings& rope = settings.rope;
  yaml.add("rope_max_timescale", std::llround(rope.base));
  if (rope.type == "yarn") return set_yarn(settings, is_latent, yaml, warn);
  // Latent attention scales its scores by YaRN's factor, whatever the type.
  if (is_latent) yaml.add("rope_factor", 1);
  if (rope.type == "llama3") {
    yaml.add("rope_type", "llama3.1");
    if (rope.factor != kLlama31Factor || !rope.has_usual_llama3_bands()) {
      warn_not_carried("factors of rope_scaling", warn);
    }
  } else if (rope.type == "linear") {
    yaml.add("rope_linear_scaling_factor", rope.factor);
  } else if (rope.type != "default") {
    warn_not_carried("rope_scaling", warn);
  }
}

void set_deepseek_experts(const TransformerConfig& model, const RouterSettings& router,
                          YamlLines& yaml, const Warn& warn) {
  const ExpertsConfig& experts = model.experts;
  const bool is_sigmoid = experts.scoring == "Sigmoid";
  yaml.add("first_num_dense_layers",
           std::ranges::count(model.layers, false, &LayerConfig::has_experts));
  yaml.add("shared_experts", experts.shared_width / experts.width);
  yaml.add("routed_score_func", is_sigmoid ? "sigmoid" : "softmax");
  yaml.add("routed_scaling_factor", router.scale);
  if (experts.normalises_scores != is_sigmoid) warn_not_carried("norm_topk_prob", warn);
  // MaxText routes as DeepSeek-V3 does only in the models that it has names for.
  if (is_sigmoid) warn_not_carried("bias for balancing the experts", warn);
  if (router.group_count > 1) warn_not_carried("groups of experts (n_group)", warn);
}

void set_experts(const TransformerConfig& model, const ModelSettings& settings, YamlLines& yaml,
                 const Warn& warn) {
  const ExpertsConfig& experts = model.experts;
  yaml.add("num_experts", experts.count);
  yaml.add("num_experts_per_tok", experts.count_per_token);
  yaml.add("base_moe_mlp_dim", experts.width);
  yaml.add("load_balance_loss_weight", settings.router.balance_loss);
  yaml.add("megablox", false);  // That kernel is for TPUs.
  if (model.attention.latent) return set_deepseek_experts(model, settings.router, yaml, warn);
  if (!experts.normalises_scores) warn_not_carried("norm_topk_prob", warn);
  if (!experts.has_bias) return;
  yaml.add("mlp_bias", true);
  yaml.add("routed_bias", true);
  yaml.add("mlp_activations_limit", settings.swiglu_limit);
  yaml.add("inhomogeneous_layer_cycle_interval", 2);
}

void set_model(const Job& job, YamlLines& yaml, const Warn& warn) {
  const TransformerConfig& model = *job.model;
  ModelSettings settings = read_model_settings(model, warn);
  settings.positions = std::max(settings.positions, job.sequence);
  set_blocks(model, settings, yaml);
  set_attention(job, settings, yaml, warn);
  if (model.learned_positions) {
    yaml.add("trainable_position_size", settings.positions);
    yaml.add("fused_qkv", true);
  } else {
    set_rope(settings, model.attention.latent.has_value(), yaml, warn);
  }
  if (model.experts.count > 0) set_experts(model, settings, yaml, warn);
}

std::string maxtext_environment(const Nodes& nodes) {
  if (nodes.count == 1) return {};
  return fmt::format(
      R"(NNODES={} NODE_RANK="$NODE_RANK" JAX_COORDINATOR_IP="$MASTER_ADDR" JAX_COORDINATOR_PORT=29500 )",
      nodes.count);
}

}  // namespace

LaunchFile maxtext_file(const Job& job, const GivenRecipe& recipe,
                        const std::filesystem::path& path, const Warn& warn) {
  if (path.extension() != ".yml" && path.extension() != ".yaml") {
    warn("MaxText reads only a file whose name ends in .yml or .yaml; rename it");
  }
  YamlLines yaml;
  yaml.add("base_config", "base.yml");
  yaml.heading("The mesh. A slice is the devices that the fastest links join.");
  set_mesh(job, recipe, yaml);
  yaml.heading("The step");
  set_step(job, recipe, yaml);
  yaml.heading("The model");
  set_model(job, yaml, warn);
  return {yaml.text(),
          fmt::format("{}python3 -m maxtext.trainers.pre_train.train {}",
                      maxtext_environment(nodes_of(job, recipe)), path_word(path)),
          "Add these as KEY=VALUE: run_name, base_output_directory, your data (dataset_type, "
          "dataset_path), tokenizer_path, learning_rate and steps."};
}

}  // namespace shardwright
