#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/transformer/transformer.h"

namespace shardwright::decoder {

// The name of a module inside another, or the outer one's if `inner` is empty.
std::string inside(const std::string& outer, std::string_view inner);

// A decoder's graph while it is built, with the small steps that all families share.
// A result is named after its operator.
class Builder {
 public:
  Builder(const TransformerConfig& config, std::int64_t batch, std::int64_t sequence,
          LikeLayers like_layers)
      : config_(config), batch_(batch), sequence_(sequence), like_layers_(like_layers) {}

  const TransformerConfig& config() const { return config_; }
  const DecoderNames& names() const { return config_.names; }
  std::int64_t batch() const { return batch_; }
  std::int64_t sequence() const { return sequence_; }
  std::int64_t width_of(TensorId x) const { return graph_.tensor(x).shape.back(); }

  TensorId tokens();
  TensorId weight(std::string name, Shape shape);
  TensorId constant(std::string name, Shape shape, ElementType type);

  TensorId apply(const std::string& name, std::string_view type, std::vector<TensorId> inputs,
                 const Attributes& attributes = {});
  // Applies an operator that has one result, named "name.part", for each of `parts`.
  std::vector<TensorId> apply_for_parts(const std::string& name, std::string_view type, TensorId x,
                                        const std::vector<std::string>& parts,
                                        const Attributes& attributes);

  // These five work along the last dimension.
  std::vector<TensorId> split(const std::string& name, TensorId x,
                              const std::vector<std::string>& parts, const Integers& widths);
  TensorId rms_norm(const std::string& name, TensorId x);
  TensorId norm(const std::string& name, TensorId x);  // Of the model's own kind.
  TensorId add_bias(const std::string& name, TensorId x);
  TensorId linear(const std::string& name, TensorId x, std::int64_t width, bool has_bias);

  TensorId activate(const std::string& name, TensorId x);
  TensorId scale(const std::string& name, TensorId x);  // By a constant.
  TensorId unweighted_norm(const std::string& name, TensorId x);
  // Adds each position's row of the table `module` of `body`.
  TensorId add_positions(const std::string& body, std::string_view module, TensorId x,
                         std::int64_t row_count);

  // Reshapes all that follows the batch and the sequence.
  TensorId reshape(const std::string& name, TensorId x, const Shape& features);
  // Divides a fused projection's result into parts of these widths. It is taken to lie group by
  // group, each with its share of every part, so that devices can split it by groups. Each part is
  // [batch, sequence, groups, share].
  std::vector<TensorId> split_by_groups(const std::string& name, TensorId x,
                                        std::int64_t group_count,
                                        const std::vector<std::string>& parts, Integers widths);

  // Reshapes [batch, sequence, ...] to [batch, heads, sequence, width].
  TensorId to_heads(const std::string& name, TensorId x, std::int64_t head_count);
  // Causal attention on tensors from to_heads(). The result has its heads merged again.
  TensorId attend(const std::string& name, TensorId queries, TensorId keys, TensorId values,
                  const LayerConfig& layer = {}, TensorId chosen_keys = kNoTensor);

  // Adds a layer and returns its result. It gets the layer's name, number and input.
  using LayerMaker = std::function<TensorId(const std::string&, std::size_t, TensorId)>;
  // Adds all layers of the list with this name. Where a layer is like an earlier one, that one is
  // repeated, which is many times quicker than `make`. So a layer must follow from its LayerConfig
  // and its input alone. `has_inputs_beside_stream` lists the models in which it does not.
  TensorId stack_layers(const std::string& list, TensorId x, const LayerMaker& make);

  // Adds the language-model head and returns the graph. The builder cannot be used afterwards.
  Graph finish_with_logits(TensorId x, TensorId embedding_table);

 private:
  TensorId swap_sequence_and_heads(const std::string& name, TensorId x);
  std::int64_t features_of(TensorId x) const;  // The elements for each token.

  const TransformerConfig& config_;
  std::int64_t batch_;
  std::int64_t sequence_;
  LikeLayers like_layers_;
  Graph graph_;
};

}  // namespace shardwright::decoder
