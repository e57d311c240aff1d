#include "model/transformer/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace shardwright::decoder {
namespace {

// Whether layers read tensors that differ from one to the next, apart from the residual stream.
bool has_inputs_beside_stream(const TransformerConfig& config) {
  return config.per_layer_inputs ||
         std::ranges::any_of(config.layers, [](const LayerConfig& layer) {
           return layer.reuses_keys || layer.reuses_chosen_keys;
         });
}

}  // namespace

std::string inside(const std::string& outer, std::string_view inner) {
  return inner.empty() ? outer : fmt::format("{}.{}", outer, inner);
}

TensorId Builder::tokens() {
  return graph_.add_tensor({"input_ids", {batch_, sequence_}, kInt64, TensorKind::input});
}

TensorId Builder::weight(std::string name, Shape shape) {
  return graph_.add_tensor(
      {std::move(name), std::move(shape), config_.type, TensorKind::parameter});
}

TensorId Builder::constant(std::string name, Shape shape, ElementType type) {
  return graph_.add_tensor({std::move(name), std::move(shape), type, TensorKind::constant});
}

TensorId Builder::apply(const std::string& name, std::string_view type,
                        std::vector<TensorId> inputs, const Attributes& attributes) {
  return graph_.add_operator(name, type, std::move(inputs), {name}, attributes).outputs.front();
}

std::vector<TensorId> Builder::apply_for_parts(const std::string& name, std::string_view type,
                                               TensorId x, const std::vector<std::string>& parts,
                                               const Attributes& attributes) {
  std::vector<std::string> names;
  names.reserve(parts.size());
  for (const std::string& part : parts) names.push_back(fmt::format("{}.{}", name, part));
  return graph_.add_operator(name, type, {x}, names, attributes).outputs.to_vector();
}

std::vector<TensorId> Builder::split(const std::string& name, TensorId x,
                                     const std::vector<std::string>& parts,
                                     const Integers& widths) {
  return apply_for_parts(name + ".split", "Split", x, parts, {{"axis", {-1}}, {"split", widths}});
}

TensorId Builder::rms_norm(const std::string& name, TensorId x) {
  return apply(name, "RMSNormalization", {x, weight(name + ".weight", {width_of(x)})});
}

TensorId Builder::norm(const std::string& name, TensorId x) {
  if (config_.norm == NormKind::rms) return rms_norm(name, x);
  if (config_.norm == NormKind::layer_without_weights)
    return apply(name, "LayerNormalization", {x});
  std::vector inputs{x, weight(name + ".weight", {width_of(x)})};
  if (config_.norm == NormKind::layer) inputs.push_back(weight(name + ".bias", {width_of(x)}));
  return apply(name, "LayerNormalization", std::move(inputs));
}

TensorId Builder::add_bias(const std::string& name, TensorId x) {
  return apply(name + ".add_bias", "Add", {x, weight(name + ".bias", {width_of(x)})});
}

TensorId Builder::linear(const std::string& name, TensorId x, std::int64_t width, bool has_bias) {
  const TensorId matrix = weight(name + ".weight", {width, width_of(x)});
  x = apply(name, "MatMul", {x, matrix}, {{"transpose_b", {1}}});
  return has_bias ? add_bias(name, x) : x;
}

TensorId Builder::activate(const std::string& name, TensorId x) {
  x = apply(name, config_.activation.type, {x});
  return config_.activation.is_squared ? apply(name + ".square", "Square", {x}) : x;
}

TensorId Builder::scale(const std::string& name, TensorId x) {
  return apply(name, "Mul", {x, constant(name + ".factor", {}, config_.type)});
}

TensorId Builder::unweighted_norm(const std::string& name, TensorId x) {
  return apply(name, "RMSNormalization", {x});
}

TensorId Builder::add_positions(const std::string& body, std::string_view module, TensorId x,
                                std::int64_t row_count) {
  const std::string name = inside(body, module);
  const TensorId table = weight(name + ".weight", {row_count, config_.width});
  const TensorId positions = constant("position_ids", {1, sequence_}, kInt64);
  return apply(body + ".add_positions", "Add", {x, apply(name, "Gather", {table, positions})});
}

std::int64_t Builder::features_of(TensorId x) const {
  return element_count(graph_.tensor(x).shape) / batch_ / sequence_;
}

TensorId Builder::reshape(const std::string& name, TensorId x, const Shape& features) {
  Shape shape{batch_, sequence_};
  for (const std::int64_t size : features) shape.push_back(size);
  return apply(name, "Reshape", {x}, {{"shape", shape}});
}

std::vector<TensorId> Builder::split_by_groups(const std::string& name, TensorId x,
                                               std::int64_t group_count,
                                               const std::vector<std::string>& parts,
                                               Integers widths) {
  for (std::int64_t& width : widths) width /= group_count;
  x = reshape(name + ".groups", x, {group_count, features_of(x) / group_count});
  return split(name, x, parts, widths);
}

TensorId Builder::swap_sequence_and_heads(const std::string& name, TensorId x) {
  return apply(name + ".transpose", "Transpose", {x}, {{"perm", {0, 2, 1, 3}}});
}

TensorId Builder::to_heads(const std::string& name, TensorId x, std::int64_t head_count) {
  x = reshape(name + ".heads", x, {head_count, features_of(x) / head_count});
  return swap_sequence_and_heads(name, x);
}

TensorId Builder::attend(const std::string& name, TensorId queries, TensorId keys, TensorId values,
                         const LayerConfig& layer, TensorId chosen_keys) {
  Attributes attributes{{"is_causal", {1}}};
  if (layer.window) attributes.set("window", {*layer.window});
  if (layer.chunk) attributes.set("chunk", {*layer.chunk});
  std::vector inputs{queries, keys, values};
  if (config_.attention.has_sinks) {
    inputs.resize(kSinksOfAttention, kNoTensor);
    inputs.push_back(weight(name + ".sinks", {config_.attention.head_count}));
  }
  if (chosen_keys != kNoTensor) {
    inputs.resize(kChosenKeysOfAttention, kNoTensor);
    inputs.push_back(chosen_keys);
    attributes.set("window", {width_of(chosen_keys)});  // A query reads as many keys in either.
  }
  const TensorId heads = apply(name, "Attention", std::move(inputs), attributes);
  return apply(name + ".merge_heads", "Reshape", {swap_sequence_and_heads(name, heads)},
               {{"shape", {batch_, sequence_, -1}}});
}

TensorId Builder::stack_layers(const std::string& list, TensorId x, const LayerMaker& make) {
  struct Original {
    LayerExtent extent;
    TensorId result = kNoTensor;
  };
  const std::string prefix = fmt::format("{}.", list);
  const bool may_repeat =
      like_layers_ == LikeLayers::repeated && !has_inputs_beside_stream(config_);
  std::map<std::pair<LayerConfig, const Tensor*>, Original> originals;
  for (std::size_t number = 0; number < config_.layers.size(); ++number) {
    const std::pair key(config_.layers[number], &graph_.tensor(x));
    const auto first_tensor = static_cast<TensorId>(graph_.tensor_count());
    if (const auto like = originals.find(key); like != originals.end()) {
      const auto& [extent, result] = like->second;
      graph_.repeat(extent, number, x);
      x = first_tensor + (result - extent.first_tensor);
      continue;
    }
    LayerExtent extent{.input = x, .first_tensor = first_tensor};
    extent.first_operator = graph_.operators().size();
    x = make(fmt::format("{}{}", prefix, number), number, x);
    extent.end_tensor = graph_.tensor_count();
    extent.end_operator = graph_.operators().size();
    if (may_repeat && x >= first_tensor && graph_.can_repeat(extent, prefix)) {
      originals[key] = {extent, x};
    }
  }
  return x;
}

Graph Builder::finish_with_logits(TensorId x, TensorId embedding_table) {
  const TensorId head = config_.ties_embeddings
                            ? embedding_table
                            : weight("lm_head.weight", {config_.vocabulary_size, width_of(x)});
  const std::string product = config_.caps_logits || config_.scales_logits ? "lm_head" : "logits";
  x = graph_.add_operator("lm_head", "MatMul", {x, head}, {product}, {{"transpose_b", {1}}})
          .outputs.front();
  if (config_.caps_logits) {
    const TensorId cap = constant("soft_cap.limit", {}, config_.type);
    x = apply("soft_cap.tanh", "Tanh", {apply("soft_cap.shrink", "Div", {x, cap})});
    x = graph_.add_operator("soft_cap.stretch", "Mul", {x, cap}, {"logits"}).outputs.front();
  } else if (config_.scales_logits) {
    const TensorId factor = constant("logit_scale.factor", {}, config_.type);
    x = graph_.add_operator("logit_scale", "Mul", {x, factor}, {"logits"}).outputs.front();
  }
  graph_.add_output(x);
  graph_.set_config(std::make_shared<TransformerConfig>(config_));
  return std::move(graph_);
}

}  // namespace shardwright::decoder
