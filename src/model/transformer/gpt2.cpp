#include "model/transformer/gpt2.h"

#include <fmt/format.h>

#include "shardwright/error.h"

namespace shardwright::decoder {
namespace {

TensorId layer_norm(Builder& net, const std::string& name, TensorId x) {
  const Shape shape{net.config().width};
  return net.apply(name, "LayerNormalization",
                   {x, net.weight(name + ".weight", shape), net.weight(name + ".bias", shape)});
}

// GPT-2 stores its matrices as [in, out], the other way round from a linear layer.
TensorId project(Builder& net, const std::string& name, TensorId x, std::int64_t width) {
  const TensorId matrix = net.weight(name + ".weight", {net.width_of(x), width});
  return net.add_bias(name, net.apply(name, "MatMul", {x, matrix}));
}

TensorId attention(Builder& net, const std::string& name, TensorId x) {
  const std::int64_t width = net.config().width;
  const std::vector<std::string> part_names{"queries", "keys", "values"};
  x = project(net, name + ".c_attn", x, 3 * width);
  std::vector<TensorId> parts = net.split(name + ".c_attn", x, part_names, {width, width, width});
  for (std::size_t i = 0; i < parts.size(); ++i) {
    parts[i] = net.to_heads(fmt::format("{}.{}", name, part_names[i]), parts[i],
                            net.config().attention.head_count);
  }
  x = net.attend(name, parts[0], parts[1], parts[2], std::nullopt);
  return project(net, name + ".c_proj", x, width);
}

TensorId mlp(Builder& net, const std::string& name, TensorId x) {
  x = project(net, name + ".c_fc", x, net.config().mlp_width);
  x = net.apply(name + ".act", net.config().activation, {x});
  return project(net, name + ".c_proj", x, net.config().width);
}

TensorId layer(Builder& net, const std::string& name, TensorId x) {
  const TensorId attended = attention(net, name + ".attn", layer_norm(net, name + ".ln_1", x));
  x = net.apply(name + ".attention_residual", "Add", {x, attended});
  const TensorId mixed = mlp(net, name + ".mlp", layer_norm(net, name + ".ln_2", x));
  return net.apply(name + ".mlp_residual", "Add", {x, mixed});
}

TensorId add_positions(Builder& net, TensorId x) {
  const std::int64_t count = net.config().learned_positions.value_or(0);
  if (net.sequence() > count) {
    throw InputError(
        fmt::format("n_positions is {}, so a sequence of {} is too long; lower --dim sequence, or "
                    "raise n_positions",
                    count, net.sequence()));
  }
  const TensorId table = net.weight("transformer.wpe.weight", {count, net.config().width});
  const TensorId positions = net.constant("position_ids", {1, net.sequence()}, kInt64);
  return net.apply("transformer.add_positions", "Add",
                   {x, net.apply("transformer.wpe", "Gather", {table, positions})});
}

}  // namespace

Graph build_gpt2(Builder& net) {
  const TransformerConfig& config = net.config();
  const TensorId tokens = net.tokens();
  const TensorId table =
      net.weight("transformer.wte.weight", {config.vocabulary_size, config.width});
  TensorId x = add_positions(net, net.apply("transformer.wte", "Gather", {table, tokens}));
  for (std::size_t i = 0; i < config.layers.size(); ++i) {
    x = layer(net, fmt::format("transformer.h.{}", i), x);
  }
  return net.finish_with_logits(layer_norm(net, "transformer.ln_f", x), table);
}

}  // namespace shardwright::decoder
