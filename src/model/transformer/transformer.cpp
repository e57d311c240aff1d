#include "model/transformer/transformer.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/transformer/attention.h"
#include "model/transformer/gpt2.h"
#include "model/transformer/mlp.h"
#include "model/transformer/per_layer_inputs.h"
#include "model/transformer/recurrence.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

using decoder::Builder;
using decoder::inside;

struct SharedByLayers {
  decoder::SharedAttention usual;
  decoder::SharedAttention global;  // For the configuration's `global_attention`.
};

SharedByLayers all_rotary_tables(Builder& net) {
  const TransformerConfig& config = net.config();
  SharedByLayers shared;
  if (std::ranges::none_of(config.layers, &LayerConfig::rotates)) return shared;
  const std::string name = net.names().body + ".rotary_emb";
  shared.usual.rotary = decoder::rotary_tables(net, name, config.attention);
  if (config.global_attention) {
    shared.global.rotary = decoder::rotary_tables(net, name + ".global", *config.global_attention);
  }
  return shared;
}

TensorId norm_if_named(Builder& net, const std::string& outer, const std::string& name,
                       TensorId x) {
  return name.empty() ? x : net.norm(inside(outer, name), x);
}

TensorId mix_tokens(Builder& net, const std::string& name, const LayerConfig& layer,
                    SharedByLayers& shared, TensorId x) {
  const TransformerConfig& config = net.config();
  if (layer.mixer == Mixer::recurrence) {
    return decoder::recurrent_mixer(net, inside(name, config.names.recurrence), x);
  }
  const std::string module = inside(name, config.names.attention);
  if (config.global_attention && !layer.window) {
    return decoder::self_attention(net, module, x, *config.global_attention, layer, shared.global);
  }
  return decoder::self_attention(net, module, x, config.attention, layer, shared.usual);
}

TensorId feed_forward(Builder& net, const std::string& name, const LayerConfig& layer,
                      TensorId stream, TensorId x) {
  const TransformerConfig& config = net.config();
  const std::string module = inside(name, config.names.mlp);
  if (layer.has_experts && !config.experts.is_beside_mlp) {
    return decoder::mixture_of_experts(net, module, x);
  }
  x = decoder::dense_mlp(net, module, x, (layer.has_double_mlp ? 2 : 1) * config.mlp_width);
  return layer.has_experts ? decoder::add_experts_beside_mlp(net, name, stream, x) : x;
}

TensorId join_stream(Builder& net, const std::string& layer_name, const char* sum_name,
                     const std::string& norm_name, TensorId stream, TensorId branch) {
  const std::string name = inside(layer_name, sum_name);
  const bool normalises_sum = net.config().residuals == Residuals::normalised;
  if (!normalises_sum) branch = norm_if_named(net, layer_name, norm_name, branch);
  if (net.config().scales_branches) branch = net.scale(name + ".scale", branch);
  stream = net.apply(name, "Add", {stream, branch});
  return normalises_sum ? norm_if_named(net, layer_name, norm_name, stream) : stream;
}

TensorId decoder_layer(Builder& net, const std::string& name, const LayerConfig& layer,
                       SharedByLayers& shared, TensorId input) {
  const DecoderNames& names = net.names();
  const bool adds_to_norm = net.config().residuals == Residuals::from_norm;
  TensorId stream = input;
  TensorId x = input;
  if (layer.mixer != Mixer::none) {
    x = norm_if_named(net, name, names.norm_before_mixer, input);
    stream = join_stream(net, name, "attention_residual", names.norm_after_mixer,
                         adds_to_norm ? x : stream, mix_tokens(net, name, layer, shared, x));
  }
  if (!layer.has_mlp) return stream;
  if (net.config().residuals != Residuals::parallel) {
    x = norm_if_named(net, name, names.norm_before_mlp, stream);
  } else if (!names.norm_before_mlp.empty()) {
    x = net.norm(inside(name, names.norm_before_mlp), input);
  }
  return join_stream(net, name, "mlp_residual", names.norm_after_mlp, adds_to_norm ? x : stream,
                     feed_forward(net, name, layer, stream, x));
}

// OPT's table starts with two rows that no position uses.
TensorId add_offset_positions(Builder& net, TensorId x, std::int64_t count) {
  constexpr std::int64_t kUnusedRows = 2;
  if (net.sequence() > count) {
    throw InputError(
        fmt::format("max_position_embeddings is {}, so a sequence of {} is too long; lower --dim "
                    "sequence, or raise max_position_embeddings",
                    count, net.sequence()));
  }
  return net.add_positions(net.names().body, "embed_positions", x, count + kUnusedRows);
}

TensorId embed(Builder& net, const std::string& name, TensorId table, TensorId tokens) {
  const TransformerConfig& config = net.config();
  const std::string& body = config.names.body;
  TensorId x = net.apply(name, "Gather", {table, tokens});
  if (config.scales_embeddings) {
    x = net.apply(name + ".scale", "Mul",
                  {x, net.constant(name + ".embed_scale", {}, config.type)});
  }
  if (config.embedding_width) x = net.linear(body + ".project_in", x, config.width, false);
  if (config.learned_positions) x = add_offset_positions(net, x, *config.learned_positions);
  return norm_if_named(net, body, config.names.embedding_norm, x);
}

Graph build_like_llama(Builder& net) {
  const TransformerConfig& config = net.config();
  const DecoderNames& names = config.names;
  const TensorId tokens = net.tokens();
  SharedByLayers shared = all_rotary_tables(net);
  const std::string embedding = inside(names.body, names.embedding);
  const TensorId table =
      net.weight(embedding + ".weight",
                 {config.vocabulary_size, config.embedding_width.value_or(config.width)});
  TensorId x = embed(net, embedding, table, tokens);
  const std::vector<TensorId> layer_inputs = decoder::per_layer_inputs(net, tokens, x);
  const auto make_layer = [&](const std::string& name, std::size_t number, TensorId input) {
    const TensorId result = decoder_layer(net, name, config.layers[number], shared, input);
    if (layer_inputs.empty()) return result;
    return decoder::add_per_layer_input(net, name, result, layer_inputs[number]);
  };
  x = net.stack_layers(fmt::format("{}.{}", names.body, names.layers), x, make_layer);
  x = norm_if_named(net, names.body, names.last_norm, x);
  if (config.embedding_width) {
    x = net.linear(names.body + ".project_out", x, *config.embedding_width, false);
  }
  return net.finish_with_logits(x, table);
}

}  // namespace

Graph build_transformer(const TransformerConfig& config, std::int64_t batch, std::int64_t sequence,
                        LikeLayers like_layers) {
  Builder net(config, batch, sequence, like_layers);
  return config.style == BlockStyle::llama ? build_like_llama(net) : decoder::build_like_gpt2(net);
}

}  // namespace shardwright
