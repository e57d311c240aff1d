#include "model/ops/later_operator_types.h"

#include <array>

#include "model/ops/operator_rules.h"

namespace shardwright {
namespace {

using enum Work;
using enum ResultType;

Rule gated_activation(const Call& call) { return rules::elementwise(call, 2, 2); }
Rule biased_activation(const Call& call) { return rules::elementwise(call, 1, 2); }

// These are named after their operators, whose inputs are in the order of the letters.
Rule q_linear_matmul(const Call& call) {
  return rules::matmul_with_extras(call, "AaaBbbyy", false);
}
Rule q_gemm(const Call& call) { return rules::matmul_with_extras(call, "AaaBbbyyy", false); }
Rule fused_matmul(const Call& call) { return rules::matmul_with_extras(call, "AB", true); }
Rule fused_gemm(const Call& call) { return rules::matmul_with_extras(call, "AByyyy", false); }
Rule dynamic_quantize_matmul(const Call& call) {
  return rules::matmul_with_extras(call, "ABbby", true);
}
Rule matmul_integer_to_float(const Call& call) {
  return rules::matmul_with_extras(call, "ABababy", true);
}
Rule dynamic_quantize_lstm(const Call& call) { return rules::recurrence(call, 4, true); }
Rule attention_with_projection(const Call& call) { return rules::projecting_attention(call, 3, 4); }
Rule q_attention(const Call& call) { return rules::projecting_attention(call, 5, 8); }
Rule moe(const Call& call) {
  return rules::mixture_of_experts(call, std::array<std::size_t, 3>{2, 4, 6});
}
Rule q_moe(const Call& call) {
  return rules::mixture_of_experts(call, std::array<std::size_t, 3>{2, 5, 8});
}

}  // namespace

const std::vector<OperatorType>& later_operator_types() {
  static const std::vector<OperatorType> types{
      {"QLinearMatMul", q_linear_matmul, contraction, Keeps::nothing, nullptr, last_input},
      {"QLinearConv", rules::quantised_convolution, contraction, Keeps::nothing, nullptr,
       requantised},
      {"DeformConv", rules::deformable_convolution, contraction, Keeps::inputs},
      {"CausalConvWithState", rules::causal_convolution, contraction, Keeps::inputs},
      {"GroupedMatMul", rules::grouped_matmul, contraction, Keeps::inputs},
      {"LinearAttention", rules::linear_attention, compound, Keeps::inputs, nullptr,
       value_and_state},
      {"GeGLU SwiGLU", gated_activation, streaming, Keeps::inputs},

      // ONNX Runtime's products.
      {"com.microsoft.FusedMatMul com.microsoft.TransposeMatMul", fused_matmul, contraction,
       Keeps::factors},
      {"com.microsoft.FusedGemm com.microsoft.GemmFastGelu", fused_gemm, contraction,
       Keeps::everything},
      {"com.microsoft.GemmFloat8", fused_gemm, contraction, Keeps::factors, nullptr, attribute},
      {"com.microsoft.FusedConv", rules::fused_convolution, contraction, Keeps::everything},
      {"com.microsoft.MatMulInteger16", fused_matmul, contraction, Keeps::nothing, nullptr, int32},
      {"com.microsoft.QGemm", q_gemm, contraction, Keeps::nothing, nullptr, requantised},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul, contraction, Keeps::factors},
      {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float, contraction, Keeps::nothing,
       nullptr, third_input},
      {"com.microsoft.MatMulNBits", rules::block_quantised_matmul, contraction, Keeps::factors,
       nullptr, first_input},
      {"com.microsoft.MatMulBnb4", rules::flat_quantised_matmul, contraction, Keeps::factors,
       nullptr, first_input},
      {"com.microsoft.DynamicQuantizeLSTM", dynamic_quantize_lstm, compound, Keeps::everything},
      {"com.microsoft.MoE", moe, compound, Keeps::inputs, nullptr, first_input},
      {"com.microsoft.QMoE", q_moe, compound, Keeps::inputs, nullptr, first_input},
      {"com.microsoft.GroupQueryAttention", rules::grouped_query_attention, compound,
       Keeps::everything, nullptr, first_input},
      {"com.microsoft.MultiHeadAttention", rules::multi_head_attention, compound, Keeps::everything,
       nullptr, first_input},
      {"com.microsoft.Attention", attention_with_projection, compound, Keeps::everything},
      {"com.microsoft.QAttention", q_attention, compound, Keeps::everything, nullptr, third_input},

      // What ONNX Runtime's exports put between them.
      {"com.microsoft.BiasGelu com.microsoft.FastGelu com.microsoft.Gelu com.microsoft.QuickGelu",
       biased_activation, streaming, Keeps::inputs},
      {"SimplifiedLayerNormalization", rules::layer_norm, streaming, Keeps::inputs, nullptr,
       value_and_statistics},
      {"com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization",
       rules::residual_layer_norm, streaming, Keeps::inputs, nullptr, value_and_statistics},
      {"com.microsoft.EmbedLayerNormalization", rules::embedding_layer_norm, opaque,
       Keeps::everything, nullptr, table_and_lengths},
      {"com.microsoft.RotaryEmbedding", rules::rotation_by_positions, streaming,
       Keeps::fixed_inputs, nullptr, first_input},
      {"com.microsoft.GatherBlockQuantized", rules::block_quantised_gather, lookup,
       Keeps::fixed_inputs, nullptr, third_input},
      {"com.microsoft.QuantizeLinear", rules::quantisation, streaming, Keeps::nothing, nullptr,
       quantised},
      {"com.microsoft.DequantizeLinear", rules::quantisation, streaming, Keeps::nothing, nullptr,
       dequantised},
  };
  return types;
}

}  // namespace shardwright
