#include "model/transformer/transformer.h"

#include <fmt/format.h>

#include "model/transformer/attention.h"
#include "model/transformer/gpt2.h"
#include "model/transformer/mlp.h"

namespace shardwright {
namespace {

using decoder::Builder;

TensorId layer(Builder& net, const std::string& name, const LayerConfig& config,
               const decoder::RotaryTables& rotary, TensorId x) {
  // With four norms to a layer, "post_attention_layernorm" is no longer the one before the MLP.
  const bool has_four_norms = net.config().normalises_branch_outputs;
  TensorId branch = net.norm(name + ".input_layernorm", x);
  branch = decoder::self_attention(net, name + ".self_attn", branch, rotary, config.window);
  if (has_four_norms) branch = net.norm(name + ".post_attention_layernorm", branch);
  x = net.apply(name + ".attention_residual", "Add", {x, branch});

  branch = net.norm(
      name + (has_four_norms ? ".pre_feedforward_layernorm" : ".post_attention_layernorm"), x);
  branch = config.has_experts
               ? decoder::mixture_of_experts(net, name + ".mlp", branch)
               : decoder::dense_mlp(net, name + ".mlp", branch, net.config().mlp_width);
  if (has_four_norms) branch = net.norm(name + ".post_feedforward_layernorm", branch);
  return net.apply(name + ".mlp_residual", "Add", {x, branch});
}

Graph build_like_llama(Builder& net) {
  const TransformerConfig& config = net.config();
  const TensorId tokens = net.tokens();
  const decoder::RotaryTables rotary = decoder::rotary_tables(net);
  const TensorId table =
      net.weight("model.embed_tokens.weight", {config.vocabulary_size, config.width});
  TensorId x = net.apply("model.embed_tokens", "Gather", {table, tokens});
  if (config.scales_embeddings) {
    x = net.apply("model.embed_tokens.scale", "Mul",
                  {x, net.constant("model.embed_tokens.embed_scale", {}, config.type)});
  }
  for (std::size_t i = 0; i < config.layers.size(); ++i) {
    x = layer(net, fmt::format("model.layers.{}", i), config.layers[i], rotary, x);
  }
  return net.finish_with_logits(net.norm("model.norm", x), table);
}

}  // namespace

Graph build_transformer(const TransformerConfig& config, std::int64_t batch,
                        std::int64_t sequence) {
  Builder net(config, batch, sequence);
  return config.style == BlockStyle::llama ? build_like_llama(net) : decoder::build_like_gpt2(net);
}

}  // namespace shardwright
