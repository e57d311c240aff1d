#include "io/launchers/torchtitan_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/launchers/model_settings.h"

namespace shardwright {
namespace {

constexpr std::string_view kDecoderCode = R"(
NORMAL = partial(nn.init.trunc_normal_, std=0.02)
LINEAR_INIT = {"weight": NORMAL, "bias": nn.init.zeros_}
EXPERTS_INIT = {"w1_EFD": NORMAL, "w2_EDF": NORMAL, "w3_EFD": NORMAL}
NORM_INIT = {"weight": nn.init.ones_}


def norm(width: int, sharding: ShardingConfig | None = None) -> common.RMSNorm.Config:
    return common.RMSNorm.Config(
        normalized_shape=width, eps=NORM_EPSILON, param_init=NORM_INIT, sharding_config=sharding
    )


def model(parallelism: ParallelismConfig) -> Model.Config:
    sp = parallelism.enable_sequence_parallel
    return Model.Config(
        max_context_length=SEQUENCE,
        dim=WIDTH,
        vocab_size=VOCABULARY,
        enable_weight_tying=TIES_EMBEDDINGS,
        tok_embeddings=common.Embedding.Config(
            num_embeddings=VOCABULARY,
            embedding_dim=WIDTH,
            param_init={"weight": NORMAL},
            sharding_config=decoder_sharding.token_embedding_sharding_config(enable_sp=sp),
        ),
        layers=layers(sp, ep=parallelism.expert_parallel_degree > 1),
        norm=norm(WIDTH, decoder_sharding.pre_lm_head_norm_sharding_config(enable_sp=sp)),
        lm_head=common.Linear.Config(
            in_features=WIDTH,
            out_features=VOCABULARY,
            param_init=LINEAR_INIT,
            sharding_config=decoder_sharding.lm_head_sharding_config(),
        ),
    )
)";

constexpr std::string_view kGroupedLayersCode = R"(

def inner_attention(window: int | None) -> attention.InnerAttention.Config:
    if window is None:
        return config_utils.get_attention_config(ATTENTION)
    if ATTENTION == "flex":
        return attention.SlidingWindowFlexInnerAttention.Config(window_size=window)
    return attention.VarlenInnerAttention.Config(window_size=(window - 1, 0))


def layer(index: int, sp: bool, ep: bool) -> Block.Config:
    heads = config_utils.make_gqa_config(
        dim=WIDTH,
        n_heads=HEADS,
        n_kv_heads=KV_HEADS,
        head_dim=HEAD_WIDTH,
        wqkv_param_init=LINEAR_INIT,
        wo_param_init=LINEAR_INIT,
        inner_attention=inner_attention(WINDOWS[index]),
        rope=ROPE,
        qk_norm=norm(HEAD_WIDTH) if NORMALISES_HEADS else None,
        enable_sp=sp,
    )
    heads.qkv_linear.wqkv.bias = HAS_QKV_BIAS
    heads.wo.bias = HAS_OUTPUT_BIAS
    sharding = decoder_sharding.norm_sharding_config(enable_sp=sp)
    return Block.Config(
        attention_norm=norm(WIDTH, sharding),
        attention=heads,
        ffn_norm=norm(WIDTH, sharding),
        feed_forward={},
    )


def layers(sp: bool, ep: bool) -> list[Block.Config]:
    return [layer(index, sp, ep) for index in range(LAYERS)]


def mlp(sp: bool) -> common.FeedForward.Config:
    return config_utils.make_ffn_config(
        dim=WIDTH,
        hidden_dim=MLP_WIDTH,
        w13_param_init=LINEAR_INIT,
        w2_param_init=LINEAR_INIT,
        enable_sp=sp,
    )
)";

constexpr std::string_view kExpertsCode = R"(

def experts(sp: bool, ep: bool) -> common.FeedForward.Config:
    return config_utils.make_moe_config(
        num_experts=EXPERTS,
        router=config_utils.make_router_config(
            dim=WIDTH,
            num_experts=EXPERTS,
            top_k=EXPERTS_PER_TOKEN,
            score_func=common.Softmax.Config(),
            route_norm=NORMALISES_SCORES,
            gate_param_init=LINEAR_INIT,
        ),
        routed_experts=config_utils.make_routed_experts_config(
            dim=WIDTH,
            hidden_dim=EXPERT_WIDTH,
            num_experts=EXPERTS,
            top_k=EXPERTS_PER_TOKEN,
            param_init=EXPERTS_INIT,
            enable_ep=ep,
        ),
        aux_loss_coeff=BALANCE_LOSS,
        aux_loss_type="batch_wise",
        enable_sp=sp,
    )
)";

constexpr std::string_view kLatentLayersCode = R"(

def layers(sp: bool, ep: bool) -> list[common.TransformerBlock.Config]:
    return flavors.build_mla_moe_layers(
        n_layers=LAYERS,
        n_dense_layers=HAS_EXPERTS.count(False),
        dim=WIDTH,
        n_heads=HEADS,
        q_lora_rank=QUERY_RANK,
        kv_lora_rank=KEY_VALUE_RANK,
        qk_nope_head_dim=HEAD_WIDTH - ROPE.dim,
        qk_rope_head_dim=ROPE.dim,
        v_head_dim=VALUE_WIDTH,
        mscale=MSCALE,
        rope=ROPE,
        attn_backend=ATTENTION,
        dense_hidden_dim=MLP_WIDTH,
        moe_hidden_dim=EXPERT_WIDTH,
        num_experts=EXPERTS,
        num_shared_experts=SHARED_EXPERTS,
        router_top_k=EXPERTS_PER_TOKEN,
        router_score_func=SCORING.Config(),
        router_route_scale=SCORE_SCALE,
        router_route_norm=NORMALISES_SCORES,
        router_config_factory=partial(
            flavors.make_deepseek_v3_router_config,
            num_expert_groups=EXPERT_GROUPS,
            num_limited_groups=GROUPS_PER_TOKEN,
        ),
        aux_loss_coeff=BALANCE_LOSS,
        norm_eps=NORM_EPSILON,
        norm_init=NORM_INIT,
        linear_init=LINEAR_INIT,
        depth_init=lambda layer: LINEAR_INIT,
        depth_experts_init=lambda layer: EXPERTS_INIT,
        enable_sp=sp,
        enable_ep=ep,
    )
)";

constexpr std::string_view kSinkLayersCode = R"(

def layers(sp: bool, ep: bool) -> list[common.TransformerBlock.Config]:
    blocks = flavors._build_gptoss_layers(
        dim=WIDTH,
        n_layers=LAYERS,
        hidden_dim=EXPERT_WIDTH,
        num_experts=EXPERTS,
        top_k=EXPERTS_PER_TOKEN,
        load_balance_coeff=None,
        rope=ROPE,
        enable_sp=sp,
        enable_ep=ep,
    )
    # That helper has the heads, windows and norms of the released models.
    for index, block in enumerate(blocks):
        block.attention_norm.eps = block.ffn_norm.eps = NORM_EPSILON
        block.feed_forward.router.aux_loss.coeff = BALANCE_LOSS
        block.attention = flavors._make_gptoss_attn_config(
            dim=WIDTH,
            layer_id=index,
            n_heads=HEADS,
            n_kv_heads=KV_HEADS,
            head_dim=HEAD_WIDTH,
            sliding_window_size=WINDOWS[index],
            rope=ROPE,
            attn_backend=ATTENTION,
            enable_sp=sp,
        )
    return blocks
)";

std::string_view python_flag(bool is_set) { return is_set ? "True" : "False"; }

// A list with an entry for each layer, such as "[128, None] * 18" or "[False] * 3 + [True] * 58".
std::string python_list_of_layers(std::span<const LayerConfig> layers, const auto& entry_of) {
  std::vector<std::string> entries;
  for (const LayerConfig& layer : layers) entries.emplace_back(entry_of(layer));
  const bool alternates = entries.size() % 2 == 0 && entries[0] != entries[1] &&
                          std::equal(entries.begin() + 2, entries.end(), entries.begin());
  if (alternates) return fmt::format("[{}, {}] * {}", entries[0], entries[1], entries.size() / 2);
  std::vector<std::string> runs;
  for (auto first = entries.begin(); first != entries.end();) {
    const auto end =
        std::find_if(first, entries.end(), [&](const auto& entry) { return entry != *first; });
    runs.push_back(fmt::format("[{}] * {}", *first, end - first));
    first = end;
  }
  return fmt::format("{}", fmt::join(runs, " + "));
}

void define(TorchtitanModel& code, std::string_view name, const auto& value) {
  code.constants += fmt::format("{} = {}\n", name, value);
}

// Only latent attention and that with sinks scale their scores as YaRN asks, and only the complex
// form has Llama's scaling.
std::string rope_scaling_arguments(const TransformerConfig& model, const RopeSettings& rope,
                                   bool is_complex, const Warn& warn) {
  if (rope.type == "llama3" && is_complex) {
    return fmt::format(
        "    scaling=\"llama\",\n    scaling_factor={},\n    low_freq_factor={},\n"
        "    high_freq_factor={},\n    original_max_position_embeddings={},\n",
        rope.factor, rope.low_frequency_factor, rope.high_frequency_factor,
        rope.original_positions);
  }
  if (rope.type == "yarn") {
    const bool scales_scores =
        model.attention.latent ? rope.mscale == rope.mscale_all_dim : model.attention.has_sinks;
    if (!scales_scores) warn_not_carried("scale of the scores under YaRN", warn);
    return fmt::format(
        "    scaling=\"yarn\",\n    rope_factor={},\n    beta_fast={},\n    beta_slow={},\n"
        "    original_seq_len={},\n    truncate={},\n",
        rope.factor, rope.beta_fast, rope.beta_slow, rope.original_positions,
        python_flag(rope.truncates));
  }
  if (rope.type != "default") warn_not_carried("rope_scaling", warn);
  return {};
}

// torchtitan's Llama takes neither experts nor norms on its heads, and its Qwen3 takes both.
bool needs_qwen3_blocks(const TransformerConfig& model) {
  return model.experts.count > 0 || model.attention.normalises_heads;
}

void define_rope(TorchtitanModel& code, const TransformerConfig& model, const RopeSettings& rope,
                 const Warn& warn) {
  const AttentionConfig& attention = model.attention;
  const bool is_complex = attention.latent || !needs_qwen3_blocks(model);
  define(code, "ROPE",
         fmt::format("common.{}.Config(\n    dim={},\n    max_context_length=SEQUENCE,\n"
                     "    theta={},\n{})",
                     is_complex ? "ComplexRoPE" : "CosSinRoPE",
                     attention.latent ? attention.latent->rotary_width : attention.head_width,
                     rope.base, rope_scaling_arguments(model, rope, is_complex, warn)));
}

void define_decoder(TorchtitanModel& code, const TransformerConfig& model,
                    const ModelSettings& settings) {
  define(code, "LAYERS", model.layers.size());
  define(code, "WIDTH", model.width);
  define(code, "MLP_WIDTH", model.mlp_width);
  define(code, "VOCABULARY", model.vocabulary_size);
  define(code, "TIES_EMBEDDINGS", python_flag(model.ties_embeddings));
  define(code, "NORM_EPSILON", settings.norm_epsilon);
  define(code, "HEADS", model.attention.head_count);
  define(code, "HEAD_WIDTH", model.attention.head_width);
  const ExpertsConfig& experts = model.experts;
  if (experts.count == 0) return;
  define(code, "HAS_EXPERTS", python_list_of_layers(model.layers, [](const LayerConfig& layer) {
           return python_flag(layer.has_experts);
         }));
  define(code, "EXPERTS", experts.count);
  define(code, "EXPERTS_PER_TOKEN", experts.count_per_token);
  define(code, "EXPERT_WIDTH", experts.width);
  define(code, "NORMALISES_SCORES", python_flag(experts.normalises_scores));
  define(code, "BALANCE_LOSS", settings.router.balance_loss);
}

void define_grouped_attention(TorchtitanModel& code, const Job& job) {
  define(code, "KV_HEADS", job.model->attention.key_value_head_count);
  define(code, "WINDOWS", python_list_of_layers(job.model->layers, [&](const LayerConfig& layer) {
           const auto window = job.window_of(layer);
           return window ? std::to_string(*window) : "None";
         }));
}

void write_latent_layers(TorchtitanModel& code, const TransformerConfig& model,
                         const ModelSettings& settings) {
  const LatentAttentionConfig& latent = model.attention.latent.value();
  const RouterSettings& router = settings.router;
  const auto if_grouped = [&](std::int64_t count) {
    return router.group_count > 1 ? std::to_string(count) : "None";
  };
  define(code, "QUERY_RANK", latent.query_rank.value_or(0));
  define(code, "KEY_VALUE_RANK", latent.key_value_rank);
  define(code, "VALUE_WIDTH", latent.value_width);
  define(code, "MSCALE", settings.rope.mscale_all_dim);
  define(code, "SHARED_EXPERTS", model.experts.shared_width / model.experts.width);
  define(code, "SCORING", "common." + model.experts.scoring);
  define(code, "SCORE_SCALE", router.scale);
  define(code, "EXPERT_GROUPS", if_grouped(router.group_count));
  define(code, "GROUPS_PER_TOKEN", if_grouped(router.groups_per_token));
  code.imports =
      "from torchtitan.models.deepseek_v3 import flavors\n"
      "from torchtitan.models.deepseek_v3.model import DeepSeekV3Model as Model\n";
  code.functions += kLatentLayersCode;
}

void write_sink_layers(TorchtitanModel& code, const Job& job, const ModelSettings& settings,
                       const Warn& warn) {
  constexpr double kFixedSwigluLimit = 7;
  if (settings.swiglu_limit != kFixedSwigluLimit) warn_not_carried("swiglu_limit", warn);
  define_grouped_attention(code, job);
  code.imports =
      "from torchtitan.models.gpt_oss import flavors\n"
      "from torchtitan.models.gpt_oss.model import GptOssModel as Model\n";
  code.functions += kSinkLayersCode;
}

void write_grouped_layers(TorchtitanModel& code, const Job& job) {
  const TransformerConfig& model = *job.model;
  const bool has_experts = model.experts.count > 0;
  const bool is_qwen3 = needs_qwen3_blocks(model);
  define_grouped_attention(code, job);
  define(code, "NORMALISES_HEADS", python_flag(model.attention.normalises_heads));
  define(code, "HAS_QKV_BIAS", python_flag(model.attention.has_input_bias));
  define(code, "HAS_OUTPUT_BIAS", python_flag(model.attention.has_output_bias));
  code.imports = fmt::format(
      "from torchtitan.models.{0}.model import {1}Model as Model\n"
      "from torchtitan.models.{0}.model import {1}TransformerBlock as Block\n",
      is_qwen3 ? "qwen3" : "llama3", is_qwen3 ? "Qwen3" : "Llama3");
  code.functions +=
      fmt::format(kGroupedLayersCode,
                  has_experts ? "experts(sp, ep) if HAS_EXPERTS[index] else mlp(sp)" : "mlp(sp)");
  if (has_experts) code.functions += kExpertsCode;
}

}  // namespace

TorchtitanModel torchtitan_model(const Job& job, const Warn& warn) {
  const TransformerConfig& model = *job.model;
  const ModelSettings settings = read_model_settings(model, warn);
  TorchtitanModel code{.imports = {}, .constants = {}, .functions = std::string(kDecoderCode)};
  define_decoder(code, model, settings);
  if (model.attention.latent) {
    write_latent_layers(code, model, settings);
  } else if (model.attention.has_sinks) {
    write_sink_layers(code, job, settings, warn);
  } else {
    write_grouped_layers(code, job);
  }
  define_rope(code, model, settings.rope, warn);
  return code;
}

}  // namespace shardwright
