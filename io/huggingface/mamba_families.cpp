// The families with state-space layers.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "io/huggingface/config_families.h"
#include "io/huggingface/config_parts.h"

namespace shardwright {
namespace {

// Mamba-2's layer. The families differ in what they call its sizes.
RecurrenceConfig read_mamba2_layer(const ConfigFields& fields, std::string_view heads_key,
                                   std::string_view head_width_key, std::string_view state_key) {
  const std::string_view groups_key = fields.spelling("n_groups", "mamba_n_groups");
  return {.kind = RecurrenceKind::mamba2,
          .head_count = fields.size(groups_key) * read_quotient(fields, heads_key, groups_key),
          .group_count = fields.size(groups_key),
          .key_width = fields.size(state_key),
          .value_width = fields.size(head_width_key),
          .convolution_length = fields.size(fields.spelling("conv_kernel", "mamba_d_conv")),
          .has_bias = fields.flag("use_bias"),
          .has_convolution_bias = fields.flag(fields.spelling("use_conv_bias", "mamba_conv_bias"))};
}

LayerConfig layer_of_one_mixer(Mixer mixer) {
  LayerConfig layer;
  layer.mixer = mixer;
  layer.rotates = false;
  layer.has_mlp = mixer == Mixer::none;
  return layer;
}

// A layer is one norm and one module, whatever that does.
DecoderNames names_of_single_modules(std::string body) {
  return {.body = std::move(body),
          .embedding = "embeddings",
          .last_norm = "norm_f",
          .norm_before_mixer = "norm",
          .norm_before_mlp = "norm",
          .attention = "mixer",
          .mlp = "mixer"};
}

TransformerConfig read_mamba2(const ConfigFields& fields) {
  TransformerConfig config = read_outline(fields);
  std::ranges::fill(config.layers, layer_of_one_mixer(Mixer::recurrence));
  config.recurrence = read_mamba2_layer(fields, "num_heads", "head_dim", "state_size");
  if (read_product(fields, "num_heads", "head_dim") !=
      read_product(fields, "expand", "hidden_size")) {
    fields["num_heads"].reject("expand x hidden_size / head_dim");
  }
  config.names = names_of_single_modules("backbone");
  return config;
}

// `type` is a letter of "hybrid_override_pattern", or an entry of "layers_block_type".
LayerConfig read_nemotron_h_layer(std::string_view type, const JsonField& source) {
  if (type == "M" || type == "mamba" || type == "linear_attention") {
    return layer_of_one_mixer(Mixer::recurrence);
  }
  if (type == "*" || type == "attention" || type == "full_attention") {
    return layer_of_one_mixer(Mixer::attention);
  }
  LayerConfig layer = layer_of_one_mixer(Mixer::none);
  layer.has_experts = type == "E" || type == "moe";
  if (layer.has_experts || type == "-" || type == "mlp") return layer;
  source.reject("made of M, *, E and -, or be linear_attention, full_attention, moe or mlp");
}

std::vector<LayerConfig> read_nemotron_h_layers(const ConfigFields& fields) {
  const auto list = fields.find(fields.spelling("layers_block_type", "layer_types"));
  const JsonField source = list ? *list : fields["hybrid_override_pattern"];
  const std::size_t count = list ? source.elements().size() : source.text().size();
  if (count == 0 || count > kMostLayers)
    source.reject(fmt::format("1 to {} layers long", kMostLayers));
  if (list) {
    return read_each(
        source, [](const JsonField& type) { return read_nemotron_h_layer(type.text(), type); });
  }
  std::vector<LayerConfig> layers;
  for (const char letter : source.text())
    layers.push_back(read_nemotron_h_layer({&letter, 1}, source));
  return layers;
}

TransformerConfig read_nemotron_h(const ConfigFields& fields) {
  TransformerConfig config = read_decoder(fields, "mlp_hidden_act");
  config.layers = read_nemotron_h_layers(fields);  // As in transformers, their number is ignored.
  config.names = names_of_single_modules("model");
  config.attention = read_grouped_attention(fields, false);
  config.recurrence =
      read_mamba2_layer(fields, "mamba_num_heads", "mamba_head_dim", "ssm_state_size");
  config.has_mlp_gate = false;
  config.has_mlp_bias = fields.flag("mlp_bias");
  if (std::ranges::none_of(config.layers, &LayerConfig::has_experts)) return config;
  config.experts = read_experts(fields, fields.spelling("n_routed_experts", "num_local_experts"),
                                "moe_intermediate_size");
  config.experts.scoring = "Sigmoid";
  config.experts.normalises_scores = fields.flag("norm_topk_prob");
  config.experts.shared_width = fields.size("moe_shared_expert_intermediate_size");
  config.experts.latent_width = fields.find_size("moe_latent_size");
  return config;
}

RecurrenceConfig read_mamba_layer(const ConfigFields& fields) {
  const bool has_usual_rank = fields["mamba_dt_rank"].value() == "auto";
  return {.kind = RecurrenceKind::mamba,
          .head_count = read_product(fields, "mamba_expand", "hidden_size"),
          .key_width = fields.size("mamba_d_state"),
          .convolution_length = fields.size("mamba_d_conv"),
          .step_rank = has_usual_rank ? (fields.size("hidden_size") + 15) / 16
                                      : fields.size("mamba_dt_rank"),
          .has_bias = fields.flag("mamba_proj_bias"),
          .has_convolution_bias = fields.flag("mamba_conv_bias")};
}

TransformerConfig read_jamba(const ConfigFields& fields) {
  TransformerConfig config = read_decoder(fields);
  config.attention = read_grouped_attention(fields, false);
  config.recurrence = read_mamba_layer(fields);
  config.names = {.last_norm = "final_layernorm",
                  .norm_before_mlp = "pre_ff_layernorm",
                  .recurrence = "mamba",
                  .mlp = "feed_forward"};
  const auto has = [&](const std::string& part, std::int64_t layer) {
    return layer % fields.size(part + "_layer_period") == fields.count(part + "_layer_offset");
  };
  for (std::int64_t i = 0; i < std::ssize(config.layers); ++i) {
    if (!has("attn", i)) config.layers[i].mixer = Mixer::recurrence;
    config.layers[i].rotates = false;
  }
  const std::string_view count_key = fields.spelling("num_experts", "num_local_experts");
  if (fields.size(count_key) == 1) return config;
  config.experts = read_experts(fields, count_key, "intermediate_size");
  config.experts.normalises_scores = false;
  config.experts.router_name = "router";
  set_layers(config.layers, &LayerConfig::has_experts,
             [&](auto layer) { return has("expert", layer); });
  return config;
}

constexpr std::array<ConfigFamily, 3> kMambaFamilies{{
    {"jamba", read_jamba,
     R"({"vocab_size": 65536, "intermediate_size": 14336, "num_attention_heads": 32,
         "num_key_value_heads": 8, "num_experts": 16, "num_experts_per_tok": 2,
         "expert_layer_period": 2, "expert_layer_offset": 1, "attn_layer_period": 8,
         "attn_layer_offset": 4, "mamba_d_state": 16, "mamba_d_conv": 4, "mamba_expand": 2,
         "mamba_dt_rank": "auto", "mamba_conv_bias": true})"},
    {"mamba2", read_mamba2,
     R"({"vocab_size": 32768, "num_heads": 128, "head_dim": 64, "state_size": 128,
         "expand": 2, "conv_kernel": 4, "n_groups": 8, "use_conv_bias": true})"},
    {"nemotron_h", read_nemotron_h,
     R"({"vocab_size": 131072, "intermediate_size": 21504, "num_attention_heads": 32,
         "num_key_value_heads": 8, "head_dim": 128, "num_hidden_layers": 1,
         "mlp_hidden_act": "relu2", "mamba_num_heads": 128, "mamba_head_dim": 64,
         "ssm_state_size": 128, "n_groups": 8, "conv_kernel": 4, "use_conv_bias": true,
         "n_routed_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 7688,
         "moe_shared_expert_intermediate_size": 7688, "norm_topk_prob": true})"},
}};

}  // namespace

std::span<const ConfigFamily> mamba_families() { return kMambaFamilies; }

}  // namespace shardwright
