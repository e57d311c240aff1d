#include "model/transformer/quantisation.h"

#include "model/transformer/transformer.h"

namespace shardwright {
namespace {

double blocks_per_element(std::int64_t size, std::int64_t block_side) {
  const std::int64_t count = block_side == 0 ? 1 : (size + block_side - 1) / block_side;
  return static_cast<double>(count) / static_cast<double>(size);
}

// A transposed matrix is [outputs, inputs].
Quantised stored_as(const WeightFormat& format, const Shape& shape, bool is_transposed) {
  const std::int64_t outputs = shape[shape.size() - (is_transposed ? 2 : 1)];
  const std::int64_t inputs = shape[shape.size() - (is_transposed ? 1 : 2)];
  const double blocks = blocks_per_element(outputs, format.block_outputs) *
                        blocks_per_element(inputs, format.block_inputs);
  return {(static_cast<double>(format.bits) + blocks * format.scale_bits) / 8, format.is_integer};
}

bool may_be_quantised(const Graph& graph, const Operator& op) {
  if (op.type_name == kExpertMatMul) return true;
  const TransformerConfig& config = *graph.config();
  const std::string name = graph.name_of(op);
  const bool is_router =
      name.ends_with("." + config.experts.router_name) || name.ends_with(".router.proj");
  return op.type_name == "MatMul" && !is_router && !(name == "lm_head" && config.ties_embeddings);
}

}  // namespace

void mark_quantised_weights(const WeightFormats& formats, Graph& graph) {
  std::vector<std::pair<TensorId, Quantised>> marks;
  for (const Operator& op : graph.operators()) {
    if (!may_be_quantised(graph, op)) continue;
    const Tensor& weight = graph.tensor(op.inputs[1]);
    const bool is_transposed =
        graph.attribute_of(op, "transpose_b", op.type_name == kExpertMatMul ? 1 : 0) != 0;
    if (const std::optional<WeightFormat> format = formats(graph.name_of(op.inputs[1]))) {
      marks.emplace_back(op.inputs[1], stored_as(*format, weight.shape, is_transposed));
    }
  }
  for (const auto& [weight, quantised] : marks) graph.mark_quantised(weight, quantised);
}

}  // namespace shardwright
