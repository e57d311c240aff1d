#include "model/transformer/gpt2.h"

#include <fmt/format.h>

#include <algorithm>

#include "shardwright/error.h"

namespace shardwright::decoder {
namespace {

struct ModuleNames {
  const char* layers;
  const char* attention_norm;
  const char* attention_input;
  const char* attention_output;
  const char* mlp_norm;
  const char* mlp;
  const char* mlp_input;
  const char* mlp_output;
  const char* last_norm;
};

constexpr ModuleNames kGpt2Names{"transformer.h", ".ln_1", ".c_attn", ".c_proj",         ".ln_2",
                                 ".mlp",          ".c_fc", ".c_proj", "transformer.ln_f"};
constexpr ModuleNames kMptNames{"transformer.blocks", ".norm_1",    ".Wqkv",
                                ".out_proj",          ".norm_2",    ".ffn",
                                ".up_proj",           ".down_proj", "transformer.norm_f"};

const ModuleNames& module_names(const Builder& net) {
  return net.config().style == BlockStyle::mpt ? kMptNames : kGpt2Names;
}

TensorId project(Builder& net, const std::string& name, TensorId x, std::int64_t width,
                 bool has_bias) {
  if (net.config().style == BlockStyle::mpt) return net.linear(name, x, width, has_bias);
  // GPT-2 stores its matrices as [in, out], the other way round from a linear layer.
  x = net.apply(name, "MatMul", {x, net.weight(name + ".weight", {net.width_of(x), width})});
  return has_bias ? net.add_bias(name, x) : x;
}

TensorId attention(Builder& net, const std::string& name, TensorId x) {
  const AttentionConfig& config = net.config().attention;
  const std::int64_t width = net.config().width;
  const std::string input = name + module_names(net).attention_input;
  const std::vector<std::string> part_names{"queries", "keys", "values"};
  x = project(net, input, x, 3 * width, config.has_input_bias);
  std::vector<TensorId> parts = net.split(input, x, part_names, {width, width, width});
  for (std::size_t i = 0; i < parts.size(); ++i) {
    parts[i] = net.to_heads(fmt::format("{}.{}", name, part_names[i]), parts[i], config.head_count);
  }
  x = net.attend(name, parts[0], parts[1], parts[2]);
  return project(net, name + module_names(net).attention_output, x, width, config.has_output_bias);
}

TensorId mlp(Builder& net, const std::string& name, TensorId x) {
  const TransformerConfig& config = net.config();
  x = project(net, name + module_names(net).mlp_input, x, config.mlp_width, config.has_mlp_bias);
  x = net.activate(name + ".act", x);
  return project(net, name + module_names(net).mlp_output, x, config.width, config.has_mlp_bias);
}

TensorId layer(Builder& net, const std::string& name, TensorId x) {
  const ModuleNames& names = module_names(net);
  const TensorId attended =
      attention(net, name + ".attn", net.norm(name + names.attention_norm, x));
  x = net.apply(name + ".attention_residual", "Add", {x, attended});
  const TensorId mixed = mlp(net, name + names.mlp, net.norm(name + names.mlp_norm, x));
  return net.apply(name + ".mlp_residual", "Add", {x, mixed});
}

TensorId add_positions(Builder& net, TensorId x, std::int64_t count) {
  if (net.config().extends_positions) count = std::max(count, net.sequence());
  if (net.sequence() > count) {
    throw InputError(
        fmt::format("n_positions is {}, so a sequence of {} is too long; lower --dim sequence, or "
                    "raise n_positions",
                    count, net.sequence()));
  }
  return net.add_positions("transformer", "wpe", x, count);
}

}  // namespace

Graph build_like_gpt2(Builder& net) {
  const TransformerConfig& config = net.config();
  const TensorId tokens = net.tokens();
  const TensorId table =
      net.weight("transformer.wte.weight", {config.vocabulary_size, config.width});
  TensorId x = net.apply("transformer.wte", "Gather", {table, tokens});
  if (config.learned_positions) x = add_positions(net, x, *config.learned_positions);
  x = net.stack_layers(module_names(net).layers, x,
                       [&](const std::string& name, std::size_t, TensorId input) {
                         return layer(net, name, input);
                       });
  return net.finish_with_logits(net.norm(module_names(net).last_norm, x), table);
}

}  // namespace shardwright::decoder
