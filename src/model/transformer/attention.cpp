#include "model/transformer/attention.h"

namespace shardwright::decoder {
namespace {

// Each tensor is [batch, heads, sequence, width].
struct Heads {
  TensorId queries = kNoTensor;
  TensorId keys = kNoTensor;
  TensorId values = kNoTensor;
};

TensorId rotate(Builder& net, const std::string& name, TensorId x, const RotaryTables& rotary) {
  Attributes attributes;
  if (const auto width = net.config().attention.rotary_width) {
    attributes.set("rotary_embedding_dim", {*width});
  }
  return net.apply(name, "RotaryEmbedding", {x, rotary.cosines, rotary.sines}, attributes);
}

Heads grouped_heads(Builder& net, const std::string& name, TensorId x, const RotaryTables& rotary) {
  const AttentionConfig& config = net.config().attention;
  const auto project = [&](const std::string& part, std::int64_t head_count) {
    const TensorId all = net.linear(part, x, head_count * config.head_width, config.has_input_bias);
    return net.to_heads(part, all, head_count);
  };
  Heads heads{project(name + ".q_proj", config.head_count),
              project(name + ".k_proj", config.key_value_head_count),
              project(name + ".v_proj", config.key_value_head_count)};
  if (config.normalises_heads) {
    heads.queries = net.rms_norm(name + ".q_norm", heads.queries);
    heads.keys = net.rms_norm(name + ".k_norm", heads.keys);
  }
  heads.queries = rotate(net, name + ".q_rotary", heads.queries, rotary);
  heads.keys = rotate(net, name + ".k_rotary", heads.keys, rotary);
  return heads;
}

TensorId latent_queries(Builder& net, const std::string& name, TensorId x,
                        const LatentAttentionConfig& latent, const RotaryTables& rotary) {
  const AttentionConfig& config = net.config().attention;
  if (latent.query_rank) {
    x = net.linear(name + ".q_a_proj", x, *latent.query_rank, config.has_input_bias);
    x = net.rms_norm(name + ".q_a_layernorm", x);
  }
  const std::string projection = name + (latent.query_rank ? ".q_b_proj" : ".q_proj");
  x = net.linear(projection, x, config.head_count * config.head_width, false);
  const std::vector<TensorId> parts =
      net.split(projection, net.to_heads(projection, x, config.head_count), {"plain", "rotary"},
                {config.head_width - latent.rotary_width, latent.rotary_width});
  const TensorId rotated = rotate(net, name + ".q_rotary", parts[1], rotary);
  return net.apply(name + ".queries", "Concat", {parts[0], rotated}, {{"axis", {-1}}});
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
                   const LatentAttentionConfig& latent, const RotaryTables& rotary) {
  const AttentionConfig& config = net.config().attention;
  const TensorId queries = latent_queries(net, name, x, latent, rotary);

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
  return {queries, net.apply(name + ".keys", "Concat", {expanded[0], rotated}, {{"axis", {-1}}}),
          expanded[1]};
}

}  // namespace

RotaryTables rotary_tables(Builder& net) {
  const AttentionConfig& config = net.config().attention;
  const std::int64_t width =
      config.latent ? config.latent->rotary_width : config.rotary_width.value_or(config.head_width);
  const Shape angles{1, net.sequence(), width / 2};
  return {net.constant("model.rotary_emb.cos", angles, net.config().type),
          net.constant("model.rotary_emb.sin", angles, net.config().type)};
}

TensorId self_attention(Builder& net, const std::string& name, TensorId x,
                        const RotaryTables& rotary, std::optional<std::int64_t> window) {
  const AttentionConfig& config = net.config().attention;
  const Heads heads = config.latent ? latent_heads(net, name, x, *config.latent, rotary)
                                    : grouped_heads(net, name, x, rotary);
  x = net.attend(name, heads.queries, heads.keys, heads.values, window);
  return net.linear(name + ".o_proj", x, net.config().width, config.has_output_bias);
}

}  // namespace shardwright::decoder
