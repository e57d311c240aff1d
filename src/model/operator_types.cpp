#include "model/operator_types.h"

#include <unordered_map>

#include "model/operator_rules.h"

namespace shardwright {
namespace {

using enum Work;
using enum ResultType;
using rules::elementwise;

const std::vector<OperatorType>& operator_types() {
  static const std::vector<OperatorType> types{
      // Contractions.
      {"MatMul BatchMatMul", rules::matmul, contraction, Keeps::factors},
      {"Gemm", rules::gemm, contraction, Keeps::factors},
      {"Attention", rules::attention, attention, Keeps::everything},

      // Element by element.
      {"Add Sum TensorAdd", elementwise, streaming, Keeps::nothing, folds::add},
      {"Sub", elementwise, streaming, Keeps::nothing, folds::subtract},
      {"Neg", elementwise, streaming, Keeps::nothing, folds::negate},
      {"Mul", elementwise, streaming, Keeps::factors, folds::multiply},
      {"Div", elementwise, streaming, Keeps::inputs, folds::divide},
      {"Min Minimum", elementwise, streaming, Keeps::inputs, folds::least},
      {"Max Maximum", elementwise, streaming, Keeps::inputs, folds::greatest},
      {"Abs Clip Cos Elu Erf Gelu HardSigmoid HardSwish LeakyRelu Log Mish Mod Pow PRelu Selu Sin "
       "Softplus Swish FloorDiv GeLU RealDiv Square",
       elementwise, streaming, Keeps::inputs},
      {"Exp Reciprocal Relu Sigmoid Sqrt Tanh ReLU Rsqrt", elementwise, streaming, Keeps::output},
      {"Ceil Floor Round Sign Assign", elementwise},
      {"Where Select", elementwise, streaming, Keeps::fixed_inputs, folds::where, last_input},
      {"Cast", elementwise, streaming, Keeps::nothing, folds::cast, attribute},
      {"Equal", elementwise, streaming, Keeps::nothing, folds::equal, boolean},
      {"Less", elementwise, streaming, Keeps::nothing, folds::less, boolean},
      {"Greater", elementwise, streaming, Keeps::nothing, folds::greater, boolean},
      {"And GreaterOrEqual IsInf IsNaN LessOrEqual Not Or Xor NotEqual", elementwise, streaming,
       Keeps::nothing, nullptr, boolean},

      // Along dimensions.
      {"ReduceMean ReduceSum", rules::sum},
      {"ReduceL2 ReduceMax ReduceMin ReduceProd", rules::reduction, streaming, Keeps::everything},
      {"LogSoftmax Softmax", rules::softmax, streaming, Keeps::output},
      {"CumSum", rules::cumulative_sum},
      {"LayerNormalization RMSNormalization", rules::layer_norm, streaming, Keeps::inputs},
      {"BatchNormalization BatchNorm PReLU", rules::per_channel, streaming, Keeps::inputs},
      {"RotaryEmbedding", rules::rotary_embedding, streaming, Keeps::fixed_inputs},
      {kCrossEntropy, rules::cross_entropy, streaming, Keeps::inputs, nullptr, float32},

      // Views.
      {"Identity", elementwise, none, Keeps::nothing, folds::same_values},
      {"Reshape", rules::reshape, none, Keeps::nothing, folds::same_values},
      {"Flatten", rules::flatten, none, Keeps::nothing, folds::same_values},
      {"Squeeze", rules::squeeze, none, Keeps::nothing, folds::same_values},
      {"Unsqueeze", rules::unsqueeze, none, Keeps::nothing, folds::same_values},
      {"Transpose", rules::transpose, none},
      {"Split", rules::split, none},

      // Copies and lookups.
      {"Expand", rules::expand, streaming, Keeps::nothing, folds::expand},
      {"Concat", rules::concat, streaming, Keeps::nothing, folds::concat},
      {"Slice", rules::slice, lookup, Keeps::nothing, folds::slice},
      {"Gather", rules::gather, lookup, Keeps::fixed_inputs, folds::gather},
      {"GatherND", rules::gather_nd, lookup, Keeps::fixed_inputs},

      // Made from sizes alone.
      {"Shape", rules::shape, none, Keeps::nothing, folds::shape, int64},
      {"Range", rules::range, streaming, Keeps::nothing, folds::range},
      {"ConstantOfShape", rules::constant_of_shape, streaming, Keeps::nothing,
       folds::constant_of_shape, attribute},
  };
  return types;
}

std::unordered_map<std::string_view, const OperatorType*> index_by_name() {
  std::unordered_map<std::string_view, const OperatorType*> index;
  for (const OperatorType& type : operator_types()) {
    for (std::size_t start = 0; start < type.names.size();) {
      const std::size_t end = std::min(type.names.find(' ', start), type.names.size());
      index.emplace(type.names.substr(start, end - start), &type);
      start = end + 1;
    }
  }
  return index;
}

}  // namespace

const OperatorType* find_operator_type(std::string_view name) {
  static const auto index = index_by_name();
  const auto entry = index.find(name);
  return entry == index.end() ? nullptr : entry->second;
}

}  // namespace shardwright
