#include "model/transformer/builder.h"

#include <fmt/format.h>

namespace shardwright::decoder {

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
  return graph_.add_operator(name, std::string(type), std::move(inputs), {name}, attributes)
      .outputs.front();
}

std::vector<TensorId> Builder::apply_for_parts(const std::string& name, std::string_view type,
                                               TensorId x, const std::vector<std::string>& parts,
                                               const Attributes& attributes) {
  std::vector<std::string> names;
  names.reserve(parts.size());
  for (const std::string& part : parts) names.push_back(fmt::format("{}.{}", name, part));
  return graph_.add_operator(name, std::string(type), {x}, std::move(names), attributes).outputs;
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

TensorId Builder::swap_sequence_and_heads(const std::string& name, TensorId x) {
  return apply(name + ".transpose", "Transpose", {x}, {{"perm", {0, 2, 1, 3}}});
}

TensorId Builder::to_heads(const std::string& name, TensorId x, std::int64_t head_count) {
  x = apply(name + ".heads", "Reshape", {x},
            {{"shape", {batch_, sequence_, head_count, width_of(x) / head_count}}});
  return swap_sequence_and_heads(name, x);
}

TensorId Builder::attend(const std::string& name, TensorId queries, TensorId keys, TensorId values,
                         std::optional<std::int64_t> window) {
  Attributes attributes{{"is_causal", {1}}};
  if (window) attributes.set("window", {*window});
  std::vector inputs{queries, keys, values};
  if (config_.attention.has_sinks) {
    inputs.resize(kSinksOfAttention, kNoTensor);
    inputs.push_back(weight(name + ".sinks", {config_.attention.head_count}));
  }
  const TensorId heads = apply(name, "Attention", std::move(inputs), attributes);
  return apply(name + ".merge_heads", "Reshape", {swap_sequence_and_heads(name, heads)},
               {{"shape", {batch_, sequence_, -1}}});
}

Graph Builder::finish_with_logits(TensorId x, TensorId embedding_table) {
  const TensorId head = config_.ties_embeddings
                            ? embedding_table
                            : weight("lm_head.weight", {config_.vocabulary_size, config_.width});
  const std::string product = config_.caps_logits ? "lm_head" : "logits";
  x = graph_.add_operator("lm_head", "MatMul", {x, head}, {product}, {{"transpose_b", {1}}})
          .outputs.front();
  if (config_.caps_logits) {
    const TensorId cap = constant("soft_cap.limit", {}, config_.type);
    x = apply("soft_cap.tanh", "Tanh", {apply("soft_cap.shrink", "Div", {x, cap})});
    x = graph_.add_operator("soft_cap.stretch", "Mul", {x, cap}, {"logits"}).outputs.front();
  }
  graph_.add_output(x);
  graph_.set_config(std::make_shared<TransformerConfig>(config_));
  return std::move(graph_);
}

}  // namespace shardwright::decoder
