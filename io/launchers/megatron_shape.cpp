// Compares the model that Megatron's arguments describe with that of a config.json.
#include "io/launchers/megatron_shape.h"

#include <fmt/format.h>

#include "launchers/rules.h"

namespace shardwright {
namespace {

// A size of 0 does not apply to the model.
std::map<std::string, std::int64_t> megatron_sizes_of(const TransformerConfig& model) {
  const AttentionConfig& attention = model.attention;
  const bool is_dense = model.experts.count == 0;
  return {{"num-layers", std::ssize(model.layers)},
          {"hidden-size", model.width},
          {"ffn-hidden-size", has_dense_layers(model) ? model.mlp_width : 0},
          {"num-attention-heads", attention.head_count},
          {"num-query-groups", attention.latent ? 0 : attention.key_value_head_count},
          {"kv-channels", attention.latent ? 0 : attention.head_width},
          {"num-experts", is_dense ? 1 : model.experts.count},
          {"moe-router-topk", model.experts.count_per_token},
          {"moe-ffn-hidden-size", model.experts.width}};
}

}  // namespace

StatedShape read_megatron_shape(const ScriptFlags& flags) {
  StatedShape shape;
  for (const auto& [name, size] : megatron_sizes_of({})) {
    if (flags.is_certain(name)) shape.sizes[name] = flags.count(name).value();
  }
  if (!flags.mentions("group-query-attention")) shape.sizes.erase("num-query-groups");
  if (!flags.mentions("hidden-size")) return shape;
  if (!flags.mentions("num-experts")) shape.sizes["num-experts"] = 1;
  shape.ties_embeddings = !flags.mentions("untie-embeddings-and-output-weights");
  shape.has_grouped_queries = flags.mentions("group-query-attention");
  return shape;
}

void expect_same_shape(const StatedShape& shape, const TransformerConfig& model, const Warn& warn) {
  for (const auto& [name, size] : megatron_sizes_of(model)) {
    const auto stated = shape.sizes.find(name);
    if (stated == shape.sizes.end() || size == 0 || stated->second == size) continue;
    throw InputError(fmt::format(
        "--{} comes to {} here, but to {} in the config.json; give the config.json of this model",
        name, stated->second, size));
  }
  const auto warn_of = [&](std::string_view flag) {
    warn(fmt::format("the arguments and the config.json differ in --{}; the config.json counts",
                     flag));
  };
  if (shape.ties_embeddings == !model.ties_embeddings)
    warn_of("untie-embeddings-and-output-weights");
  if (shape.has_grouped_queries == false &&
      model.attention.key_value_head_count < model.attention.head_count) {
    warn_of("group-query-attention");
  }
}

}  // namespace shardwright
