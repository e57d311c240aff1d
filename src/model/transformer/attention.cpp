#include "model/transformer/attention.h"

#include <algorithm>

namespace shardwright::decoder {
namespace {

// Queries, keys and values are [batch, heads, sequence, width], once they are complete.
struct Heads {
  TensorId queries = kNoTensor;
  TensorId keys = kNoTensor;
  TensorId values = kNoTensor;
  TensorId gates = kNoTensor;
  TensorId chosen_keys = kNoTensor;
};

TensorId rotate(Builder& net, const std::string& name, TensorId x, const RotaryTables& rotary,
                std::optional<std::int64_t> width = std::nullopt) {
  Attributes attributes;
  if (width) attributes.set("rotary_embedding_dim", {*width});
  return net.apply(name, "RotaryEmbedding", {x, rotary.cosines, rotary.sines}, attributes);
}

Heads fused_projection(Builder& net, const std::string& name, TensorId x,
                       const AttentionConfig& config) {
  const std::int64_t groups = config.key_value_head_count;
  const std::int64_t query_width = config.head_count * config.head_width;
  const std::int64_t key_width = groups * config.head_width;
  x = net.linear(name, x, query_width + 2 * key_width, config.has_input_bias);
  const std::vector<TensorId> parts = net.split_by_groups(
      name, x, groups, {"queries", "keys", "values"}, {query_width, key_width, key_width});
  return {net.to_heads(name + ".queries", parts[0], config.head_count),
          net.to_heads(name + ".keys", parts[1], groups),
          net.to_heads(name + ".values", parts[2], groups)};
}

// The norms whose weights span all heads, and so come before the heads are set apart.
TensorId norm_of_projection(Builder& net, const std::string& name, TensorId x,
                            const AttentionConfig& config) {
  if (!config.normalises_heads) return x;
  if (config.head_norm == HeadNorm::across_heads) return net.rms_norm(name, x);
  if (config.head_norm != HeadNorm::own_weights) return x;
  const Shape heads{net.width_of(x) / config.head_width, config.head_width};
  x = net.reshape(name + ".heads", x, heads);
  return net.apply(name, "LayerNormalization", {x, net.weight(name + ".weight", heads)});
}

Heads separate_projections(Builder& net, const std::string& name, TensorId x,
                           const AttentionConfig& config, const LayerConfig& layer) {
  const auto project = [&](const char* part, std::int64_t head_count) {
    return net.linear(name + part, x, head_count * config.head_width, config.has_input_bias);
  };
  Heads heads;
  heads.queries = project(".q_proj", (config.gates_output ? 2 : 1) * config.head_count);
  if (config.gates_output) {
    const std::int64_t width = config.head_count * config.head_width;
    const std::vector<TensorId> parts = net.split_by_groups(
        name + ".q_proj", heads.queries, config.head_count, {"queries", "gates"}, {width, width});
    heads.queries = parts[0];
    heads.gates = parts[1];
  }
  heads.queries = norm_of_projection(net, name + ".q_norm", heads.queries, config);
  heads.queries = net.to_heads(name + ".q_proj", heads.queries, config.head_count);
  if (layer.reuses_keys) return heads;

  const std::int64_t groups = config.key_value_head_count;
  heads.keys = norm_of_projection(net, name + ".k_norm", project(".k_proj", groups), config);
  heads.values = heads.keys = net.to_heads(name + ".k_proj", heads.keys, groups);
  if (!config.uses_keys_as_values) {
    heads.values = net.to_heads(name + ".v_proj", project(".v_proj", groups), groups);
  }
  return heads;
}

TensorId norm_of_head(Builder& net, const std::string& name, TensorId x,
                      const AttentionConfig& config, const LayerConfig& layer) {
  if (!config.normalises_heads) return x;
  if (config.head_norm == HeadNorm::shared_weights) return net.rms_norm(name, x);
  // Llama 4 has its norm only in the layers that rotate.
  const bool is_unweighted = config.head_norm == HeadNorm::no_weights && layer.rotates;
  return is_unweighted ? net.unweighted_norm(name, x) : x;
}

Heads grouped_heads(Builder& net, const std::string& name, TensorId x,
                    const AttentionConfig& config, const LayerConfig& layer,
                    const SharedAttention& shared) {
  const RotaryTables& rotary = shared.rotary;
  const std::string& fused = net.names().fused_qkv;
  Heads heads = fused.empty() ? separate_projections(net, name, x, config, layer)
                              : fused_projection(net, inside(name, fused), x, config);
  heads.queries = norm_of_head(net, name + ".q_norm", heads.queries, config, layer);
  if (layer.reuses_keys) {
    return {rotate(net, name + ".q_rotary", heads.queries, rotary, config.rotary_width),
            shared.keys, shared.values};
  }
  heads.keys = norm_of_head(net, name + ".k_norm", heads.keys, config, layer);
  if (config.normalises_values) heads.values = net.unweighted_norm(name + ".v_norm", heads.values);
  if (!layer.rotates) return heads;
  heads.queries = rotate(net, name + ".q_rotary", heads.queries, rotary, config.rotary_width);
  heads.keys = rotate(net, name + ".k_rotary", heads.keys, rotary, config.rotary_width);
  return heads;
}

// What the queries are projected from.
TensorId query_source(Builder& net, const std::string& name, TensorId x,
                      const LatentAttentionConfig& latent) {
  if (!latent.query_rank) return x;
  x = net.linear(name + ".q_a_proj", x, *latent.query_rank, net.config().attention.has_input_bias);
  return net.rms_norm(name + ".q_a_layernorm", x);
}

TensorId latent_queries(Builder& net, const std::string& name, TensorId x,
                        const LatentAttentionConfig& latent, const RotaryTables& rotary) {
  const AttentionConfig& config = net.config().attention;
  const std::string projection = name + (latent.query_rank ? ".q_b_proj" : ".q_proj");
  x = net.linear(projection, x, config.head_count * config.head_width, false);
  const std::vector<TensorId> parts =
      net.split(projection, net.to_heads(projection, x, config.head_count), {"plain", "rotary"},
                {config.head_width - latent.rotary_width, latent.rotary_width});
  const TensorId rotated = rotate(net, name + ".q_rotary", parts[1], rotary);
  return net.apply(name + ".queries", "Concat", {parts[0], rotated}, {{"axis", {-1}}});
}

// The result holds positions, so no gradient reaches the indexer's weights.
TensorId choose_keys(Builder& net, const std::string& name, TensorId x, TensorId source,
                     const IndexerConfig& config, const RotaryTables& rotary) {
  const std::int64_t rotary_width = 2 * net.width_of(rotary.cosines);
  TensorId queries =
      net.linear(name + ".wq_b", source, config.head_count * config.head_width, false);
  queries = net.to_heads(name + ".wq_b", queries, config.head_count);
  queries = rotate(net, name + ".q_rotary", queries, rotary, rotary_width);

  TensorId keys = net.linear(name + ".wk", x, config.head_width, false);
  keys = net.apply(name + ".k_norm", "LayerNormalization",
                   {keys, net.weight(name + ".k_norm.weight", {config.head_width}),
                    net.weight(name + ".k_norm.bias", {config.head_width})});
  keys = rotate(net, name + ".k_rotary", net.to_heads(name + ".wk", keys, 1), rotary, rotary_width);

  const TensorId weights = net.linear(name + ".weights_proj", x, config.head_count, false);
  return net.apply(name, kTopKeys, {queries, keys, weights},
                   {{"k", {std::min(config.keys_per_query, net.sequence())}}});
}

// One rotated part of the keys serves every head.
TensorId shared_rotary_keys(Builder& net, const std::string& name, TensorId x,
                            const RotaryTables& rotary) {
  const Shape shape{net.batch(), net.config().attention.head_count, net.sequence(),
                    net.width_of(x)};
  x = net.apply(name + ".one_head", "Unsqueeze", {x}, {{"axes", {1}}});
  x = rotate(net, name, x, rotary);
  return net.apply(name + ".all_heads", "Expand", {x}, {{"shape", shape}});
}

Heads latent_heads(Builder& net, const std::string& name, TensorId x,
                   const LatentAttentionConfig& latent, const LayerConfig& layer,
                   const SharedAttention& shared) {
  const AttentionConfig& config = net.config().attention;
  const RotaryTables& rotary = shared.rotary;
  const TensorId source = query_source(net, name, x, latent);
  Heads heads{.queries = latent_queries(net, name, source, latent, rotary)};
  if (layer.reuses_chosen_keys) {
    heads.chosen_keys = shared.chosen_keys;
  } else if (latent.indexer) {
    heads.chosen_keys = choose_keys(net, name + ".indexer", x, source, *latent.indexer, rotary);
  }

  const std::string down = name + ".kv_a_proj_with_mqa";
  x = net.linear(down, x, latent.key_value_rank + latent.rotary_width, config.has_input_bias);
  const std::vector<TensorId> compressed =
      net.split(down, x, {"latent", "rotary"}, {latent.key_value_rank, latent.rotary_width});

  const std::string up = name + ".kv_b_proj";
  const std::int64_t plain_width = config.head_width - latent.rotary_width;
  x = net.rms_norm(name + ".kv_a_layernorm", compressed[0]);
  x = net.linear(up, x, config.head_count * (plain_width + latent.value_width), false);
  const std::vector<TensorId> expanded =
      net.split(up, net.to_heads(up, x, config.head_count), {"keys", "values"},
                {plain_width, latent.value_width});

  const TensorId rotated = shared_rotary_keys(net, name + ".k_rotary", compressed[1], rotary);
  heads.keys = net.apply(name + ".keys", "Concat", {expanded[0], rotated}, {{"axis", {-1}}});
  heads.values = expanded[1];
  return heads;
}

}  // namespace

RotaryTables rotary_tables(Builder& net, const std::string& name, const AttentionConfig& config) {
  const std::int64_t width =
      config.latent ? config.latent->rotary_width : config.rotary_width.value_or(config.head_width);
  const Shape angles{1, net.sequence(), width / 2};
  return {net.constant(name + ".cos", angles, net.config().type),
          net.constant(name + ".sin", angles, net.config().type)};
}

TensorId self_attention(Builder& net, const std::string& name, TensorId x,
                        const AttentionConfig& config, const LayerConfig& layer,
                        SharedAttention& shared) {
  const Heads heads = config.latent ? latent_heads(net, name, x, *config.latent, layer, shared)
                                    : grouped_heads(net, name, x, config, layer, shared);
  shared = {shared.rotary, heads.keys, heads.values, heads.chosen_keys};
  x = net.attend(name, heads.queries, heads.keys, heads.values, layer, heads.chosen_keys);
  if (heads.gates != kNoTensor) {
    const TensorId gates = net.reshape(name + ".gates", heads.gates, {net.width_of(x)});
    x = net.apply(name + ".gated", "Mul", {x, net.apply(name + ".sigmoid", "Sigmoid", {gates})});
  }
  return net.linear(inside(name, net.names().attention_output), x, net.config().width,
                    config.has_output_bias);
}

}  // namespace shardwright::decoder
