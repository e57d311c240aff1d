#include "model/transformer.h"

#include <fmt/format.h>

namespace shardwright {
namespace {

class TransformerBuilder {
 public:
  TransformerBuilder(const TransformerConfig& config, std::int64_t batch, std::int64_t sequence)
      : config_(config), batch_(batch), sequence_(sequence) {}

  Graph run() {
    const TensorId tokens =
        graph_.add_tensor({"input_ids", {batch_, sequence_}, kInt64, TensorKind::input});
    const Shape angles{1, sequence_, config_.head_width / 2};
    cosines_ =
        graph_.add_tensor({"model.rotary_emb.cos", angles, config_.type, TensorKind::constant});
    sines_ =
        graph_.add_tensor({"model.rotary_emb.sin", angles, config_.type, TensorKind::constant});

    const Shape table_shape{config_.vocabulary_size, config_.width};
    const TensorId table = weight("model.embed_tokens.weight", table_shape);
    TensorId x = apply("model.embed_tokens", "Gather", {table, tokens});
    for (std::int64_t i = 0; i < config_.layer_count; ++i) {
      x = layer(fmt::format("model.layers.{}", i), x);
    }
    x = norm("model.norm", x);
    const TensorId head = config_.ties_embeddings ? table : weight("lm_head.weight", table_shape);
    graph_.add_output(
        graph_.add_operator("lm_head", "MatMul", {x, head}, {"logits"}, {{"transpose_b", {1}}})
            .outputs.front());
    return std::move(graph_);
  }

 private:
  TensorId weight(std::string name, Shape shape) {
    return graph_.add_tensor(
        {std::move(name), std::move(shape), config_.type, TensorKind::parameter});
  }

  // The result is named after its operator.
  TensorId apply(const std::string& name, std::string type, std::vector<TensorId> inputs,
                 const Attributes& attributes = {}) {
    return graph_.add_operator(name, std::move(type), std::move(inputs), {name}, attributes)
        .outputs.front();
  }

  TensorId norm(const std::string& name, TensorId x) {
    return apply(name, "RMSNormalization", {x, weight(name + ".weight", {config_.width})});
  }

  TensorId linear(const std::string& name, TensorId x, std::int64_t width, bool has_bias) {
    const TensorId matrix = weight(name + ".weight", {width, graph_.tensors()[x].shape.back()});
    x = apply(name, "MatMul", {x, matrix}, {{"transpose_b", {1}}});
    return has_bias ? apply(name + ".add_bias", "Add", {x, weight(name + ".bias", {width})}) : x;
  }

  TensorId swap_sequence_and_heads(const std::string& name, TensorId x) {
    return apply(name + ".transpose", "Transpose", {x}, {{"perm", {0, 2, 1, 3}}});
  }

  TensorId project_to_heads(const std::string& name, TensorId x, std::int64_t head_count) {
    x = linear(name, x, head_count * config_.head_width, config_.has_attention_bias);
    x = apply(name + ".heads", "Reshape", {x},
              {{"shape", {batch_, sequence_, head_count, config_.head_width}}});
    return swap_sequence_and_heads(name, x);
  }

  TensorId attention(const std::string& name, TensorId x) {
    TensorId queries = project_to_heads(name + ".q_proj", x, config_.head_count);
    TensorId keys = project_to_heads(name + ".k_proj", x, config_.key_value_head_count);
    const TensorId values = project_to_heads(name + ".v_proj", x, config_.key_value_head_count);
    queries = apply(name + ".q_rotary", "RotaryEmbedding", {queries, cosines_, sines_});
    keys = apply(name + ".k_rotary", "RotaryEmbedding", {keys, cosines_, sines_});
    x = apply(name, "Attention", {queries, keys, values}, {{"is_causal", {1}}});
    x = apply(name + ".merge_heads", "Reshape", {swap_sequence_and_heads(name, x)},
              {{"shape", {batch_, sequence_, -1}}});
    return linear(name + ".o_proj", x, config_.width, config_.has_attention_bias);
  }

  TensorId mlp(const std::string& name, TensorId x) {
    const TensorId gate = linear(name + ".gate_proj", x, config_.mlp_width, config_.has_mlp_bias);
    const TensorId activated = apply(name + ".act_fn", "Swish", {gate});
    const TensorId up = linear(name + ".up_proj", x, config_.mlp_width, config_.has_mlp_bias);
    x = apply(name + ".product", "Mul", {activated, up});
    return linear(name + ".down_proj", x, config_.width, config_.has_mlp_bias);
  }

  TensorId layer(const std::string& name, TensorId x) {
    const TensorId attended = attention(name + ".self_attn", norm(name + ".input_layernorm", x));
    x = apply(name + ".attention_residual", "Add", {x, attended});
    const TensorId mixed = mlp(name + ".mlp", norm(name + ".post_attention_layernorm", x));
    return apply(name + ".mlp_residual", "Add", {x, mixed});
  }

  const TransformerConfig& config_;
  std::int64_t batch_;
  std::int64_t sequence_;
  Graph graph_;
  TensorId cosines_ = kNoTensor;
  TensorId sines_ = kNoTensor;
};

}  // namespace

Graph build_transformer(const TransformerConfig& config, std::int64_t batch,
                        std::int64_t sequence) {
  return TransformerBuilder(config, batch, sequence).run();
}

}  // namespace shardwright
