#include "model/ops/operator_types.h"

#include <algorithm>
#include <boost/range/join.hpp>
#include <unordered_map>

#include "model/import/scalar_operations.h"
#include "model/ops/later_operator_types.h"
#include "model/ops/operator_rules.h"

namespace shardwright {
namespace {

using enum Work;
using enum ResultType;

template <std::size_t kFewestInputs, std::size_t kMostInputs>
Rule elementwise(const Call& call) {
  return rules::elementwise(call, kFewestInputs, kMostInputs);
}
constexpr auto unary = elementwise<1, 1>;
constexpr auto binary = elementwise<2, 2>;
constexpr auto variadic = elementwise<1, SIZE_MAX>;

template <std::int64_t kGateCount>
Rule recurrence(const Call& call) {
  return rules::recurrence(call, kGateCount);
}

OperatorType combining(OperatorType type) {
  type.combines_results = true;
  return type;
}

using folds::across;
using folds::each;
using folds::pairs;

const std::vector<OperatorType>& operator_types() {
  static const std::vector<OperatorType> types{
      // Contractions.
      {"MatMul BatchMatMul", rules::matmul, contraction, Keeps::factors},
      {"MatMulInteger", rules::integer_matmul, contraction, Keeps::factors, nullptr, int32},
      {"Gemm", rules::gemm, contraction, Keeps::factors},
      {"Einsum", rules::einsum, contraction, Keeps::factors},
      {"Conv Conv2D", rules::convolution, contraction, Keeps::factors},
      {"ConvInteger", rules::convolution, contraction, Keeps::factors, nullptr, int32},
      {"ConvTranspose", rules::transposed_convolution, contraction, Keeps::factors},
      {kExpertMatMul, rules::expert_matmul, contraction, Keeps::inputs},
      {"Attention", rules::attention, attention, Keeps::everything, nullptr, first_input},
      {kTopKeys, rules::top_keys, compound, Keeps::nothing, nullptr, int32},
      {kLinearScan, rules::linear_scan, compound, Keeps::inputs},

      // Arithmetic, element by element.
      {"Add TensorAdd", binary, streaming, Keeps::nothing, pairs<folds::plus>},
      {"Sum", variadic, streaming, Keeps::nothing, pairs<folds::plus>},
      {"Mean", variadic},
      {"Sub", binary, streaming, Keeps::nothing, pairs<folds::minus>},
      {"Mul", binary, streaming, Keeps::factors, pairs<folds::times>},
      {"Div", binary, streaming, Keeps::inputs, pairs<folds::quotient>},
      {"Mod", binary, streaming, Keeps::inputs, pairs<folds::modulo>},
      {"Pow", binary, streaming, Keeps::inputs, pairs<folds::power>, first_input},
      {"Min Minimum", variadic, streaming, Keeps::inputs, pairs<folds::least>},
      {"Max Maximum", variadic, streaming, Keeps::inputs, pairs<folds::greatest>},
      {"PRelu Atan2 DivNoNan FloorDiv FloorMod RealDiv", binary, streaming, Keeps::inputs},
      {"Neg", unary, streaming, Keeps::nothing, each<folds::negated>},
      {"Abs", unary, streaming, Keeps::inputs, each<folds::magnitude>},
      {"Sqrt", unary, streaming, Keeps::output, each<folds::root>},
      {"Reciprocal", unary, streaming, Keeps::output, each<folds::inverse>},
      {"Ceil", unary, streaming, Keeps::nothing, each<folds::ceiling>},
      {"Floor", unary, streaming, Keeps::nothing, each<folds::floored>},
      {"Round", unary, streaming, Keeps::nothing, each<folds::rounded>},
      {"Sign", unary, streaming, Keeps::nothing, each<folds::sign>},
      {"Acos Acosh Asin Asinh Atan Atanh Celu Cos Cosh Elu Erf Expm1 Gelu HardSigmoid HardSwish "
       "LeakyRelu Log Log1p Mish Selu Shrink Sin Sinh Softplus Softsign Swish Tan ThresholdedRelu "
       "ACos Erfc FastGeLU GeLU ReLU6 Square",
       unary, streaming, Keeps::inputs},
      {"Relu", unary, streaming, Keeps::output, folds::clamped_count},
      {"Exp Sigmoid Tanh ReLU Rsqrt", unary, streaming, Keeps::output},
      {"Clip", elementwise<1, 3>, streaming, Keeps::inputs, folds::clip},
      {"Dropout", rules::dropout, streaming, Keeps::output, nullptr, value_and_mask},
      {"Assign AssignAdd AssignSub", binary},
      {"BiasAdd", rules::per_channel},
      {"PReLU", rules::per_channel, streaming, Keeps::inputs},

      // Logic and bits.
      {"Where Select", elementwise<3, 3>, streaming, Keeps::fixed_inputs, folds::where, last_input},
      {"Equal", binary, streaming, Keeps::nothing, pairs<folds::equal>, boolean},
      {"Xor NotEqual", binary, streaming, Keeps::nothing, pairs<folds::unequal>, boolean},
      {"Less", binary, streaming, Keeps::nothing, pairs<folds::less>, boolean},
      {"Greater", binary, streaming, Keeps::nothing, pairs<folds::greater>, boolean},
      {"LessOrEqual LessEqual", binary, streaming, Keeps::nothing, pairs<folds::at_most>, boolean},
      {"GreaterOrEqual GreaterEqual", binary, streaming, Keeps::nothing, pairs<folds::at_least>,
       boolean},
      {"And LogicalAnd", binary, streaming, Keeps::nothing, pairs<folds::least>, boolean},
      {"Or LogicalOr", binary, streaming, Keeps::nothing, pairs<folds::greatest>, boolean},
      {"Not LogicalNot", unary, streaming, Keeps::nothing, each<folds::is_zero>, boolean},
      {"ApproximateEqual", binary, streaming, Keeps::nothing, nullptr, boolean},
      {"IsInf IsNaN", unary, streaming, Keeps::nothing, nullptr, boolean},
      {"BitShift BitwiseAnd BitwiseOr BitwiseXor", binary},
      {"BitwiseNot", unary},

      // Conversions.
      {"Cast", unary, streaming, Keeps::nothing, folds::same_values, attribute},
      {"CastLike", rules::cast_like, streaming, Keeps::nothing, folds::same_values, unread_input},
      {"QuantizeLinear", rules::quantisation, streaming, Keeps::nothing, nullptr, quantised},
      {"DequantizeLinear", rules::quantisation, streaming, Keeps::nothing, nullptr, dequantised},
      combining({"DynamicQuantizeLinear", rules::dynamic_quantisation, streaming, Keeps::nothing,
                 nullptr, quantised_with_scale}),

      // Along dimensions.
      {"ReduceMean", rules::reduction},
      {"ReduceSum", rules::reduction, streaming, Keeps::nothing, across<folds::plus>},
      {"ReduceL1 ReduceSumSquare", rules::reduction, streaming, Keeps::inputs},
      combining(
          {"ReduceMax", rules::reduction, streaming, Keeps::everything, across<folds::greatest>}),
      combining(
          {"ReduceMin", rules::reduction, streaming, Keeps::everything, across<folds::least>}),
      combining(
          {"ReduceProd", rules::reduction, streaming, Keeps::everything, across<folds::times>}),
      combining({"ReduceL2 ReduceLogSum ReduceLogSumExp", rules::reduction, streaming,
                 Keeps::everything}),
      combining(
          {"ArgMax ArgMin", rules::index_of_extreme, streaming, Keeps::nothing, nullptr, int64}),
      combining({"ArgMaxWithValue ArgMinWithValue", rules::extreme_with_index, streaming,
                 Keeps::everything, nullptr, index_and_value}),
      {"TopK", rules::top_k, streaming, Keeps::output, nullptr, value_and_index},
      {"CumSum", rules::cumulative},
      {"CumProd", rules::cumulative, streaming, Keeps::everything},
      {"Trilu", rules::last_two_whole},
      {"Det", rules::determinant, opaque, Keeps::everything},

      // Normalisations and losses.
      {"Hardmax LogSoftmax Softmax", rules::softmax, streaming, Keeps::output},
      {"L2Normalize", rules::l2_normalise, streaming, Keeps::everything},
      {"LpNormalization", rules::lp_normalise, streaming, Keeps::everything},
      {"MeanVarianceNormalization", rules::mean_variance_norm, streaming, Keeps::inputs},
      {"LRN", rules::local_response_norm, streaming, Keeps::everything},
      {"LayerNormalization RMSNormalization", rules::layer_norm, streaming, Keeps::inputs, nullptr,
       value_and_statistics},
      {"LayerNorm", rules::mindspore_layer_norm, streaming, Keeps::inputs},
      {"BatchNormalization BatchNorm", rules::batch_norm, streaming, Keeps::inputs},
      {"InstanceNormalization", rules::instance_norm, streaming, Keeps::inputs},
      {"GroupNormalization", rules::group_norm, streaming, Keeps::inputs},
      {"SoftmaxCrossEntropyWithLogits", rules::cross_entropy_with_labels, streaming, Keeps::inputs},
      {"SoftmaxCrossEntropyLoss", rules::loss_of_class_indices, streaming, Keeps::inputs},
      {"NegativeLogLikelihoodLoss", rules::loss_of_class_indices, streaming, Keeps::fixed_inputs},
      {kCrossEntropy, rules::cross_entropy, streaming, Keeps::inputs, nullptr, float32},

      // Images.
      {"MaxPool", rules::pooling, streaming, Keeps::everything, nullptr, value_and_index},
      {"LpPool", rules::pooling, streaming, Keeps::everything},
      {"AveragePool AvgPool", rules::pooling},
      combining(
          {"GlobalLpPool GlobalMaxPool", rules::global_pooling, streaming, Keeps::everything}),
      combining({"GlobalAveragePool", rules::global_pooling}),
      {"Col2Im", rules::columns_to_image},
      {"Pad", rules::pad},
      {"CenterCropPad", rules::centre_crop_or_pad},
      {"Resize Upsample", rules::resize, streaming, Keeps::nothing, nullptr, first_input},
      {"DepthToSpace", rules::depth_to_space},
      {"SpaceToDepth", rules::space_to_depth},
      {"GridSample", rules::grid_sample, opaque, Keeps::inputs, nullptr, first_input},
      {"AffineGrid", rules::affine_grid},
      {"RoiAlign", rules::region_align, opaque, Keeps::fixed_inputs},

      // Sequences and signals.
      {"RotaryEmbedding", rules::rotary_embedding, streaming, Keeps::fixed_inputs},
      {"RNN", recurrence<1>, compound, Keeps::everything},
      {"GRU", recurrence<3>, compound, Keeps::everything},
      {"LSTM", recurrence<4>, compound, Keeps::everything},
      {"ReverseSequence", rules::reverse_sequence, streaming, Keeps::fixed_inputs},
      {"DFT", rules::fourier_transform, opaque},
      {"STFT", rules::short_time_fourier_transform, opaque, Keeps::fixed_inputs},

      // Views.
      {"Identity", unary, none, Keeps::nothing, folds::same_values},
      {"Reshape", rules::reshape, none, Keeps::nothing, folds::same_values},
      {"Flatten", rules::flatten, none, Keeps::nothing, folds::same_values},
      {"Squeeze", rules::squeeze, none, Keeps::nothing, folds::same_values},
      {"Unsqueeze", rules::unsqueeze, none, Keeps::nothing, folds::same_values},
      {"Transpose", rules::transpose, none, Keeps::nothing, folds::transpose},
      {"Split", rules::split, none, Keeps::nothing, folds::split},

      // Copies and lookups.
      {"Expand", rules::expand, streaming, Keeps::nothing, folds::repeat},
      {"Tile", rules::tile, streaming, Keeps::nothing, folds::repeat},
      {"Concat", rules::concat, streaming, Keeps::nothing, folds::concat},
      {"RepeatElements", rules::repeat_elements},
      {"Slice", rules::slice, lookup, Keeps::nothing, folds::slice},
      {"Gather GatherV2", rules::gather, lookup, Keeps::fixed_inputs, folds::gather},
      {"GatherND", rules::gather_nd, lookup, Keeps::fixed_inputs},
      {"GatherElements", rules::gather_elements, lookup, Keeps::fixed_inputs},
      {"Scatter ScatterElements", rules::scatter_elements, streaming, Keeps::fixed_inputs},
      {"ScatterND", rules::scatter_nd, streaming, Keeps::fixed_inputs},
      {"TensorScatter", rules::cache_update, streaming, Keeps::fixed_inputs},
      {"OneHot", rules::one_hot, streaming, Keeps::nothing, nullptr, last_input},

      // Generated from sizes or at random.
      {"Shape", rules::shape, none, Keeps::nothing, folds::shape, int64},
      {"Size", rules::size, none, Keeps::nothing, folds::size, int64},
      {"Range", rules::range, streaming, Keeps::nothing, folds::range},
      {"ConstantOfShape", rules::filled, streaming, Keeps::nothing, folds::constant_of_shape,
       attribute},
      {"EyeLike", rules::last_two_whole, streaming, Keeps::nothing, nullptr, attribute_or_input},
      {"BlackmanWindow HammingWindow HannWindow", rules::window_function, streaming, Keeps::nothing,
       nullptr, attribute},
      {"MelWeightMatrix", rules::mel_weights, streaming, Keeps::nothing, nullptr, attribute},
      {"RandomNormal RandomUniform", rules::filled, streaming, Keeps::nothing, nullptr, attribute},
      {"Bernoulli RandomNormalLike RandomUniformLike", unary, streaming, Keeps::nothing, nullptr,
       attribute_or_input},
  };
  return types;
}

std::unordered_map<std::string_view, const OperatorType*> index_by_name() {
  std::unordered_map<std::string_view, const OperatorType*> index;
  for (const OperatorType& type : boost::join(operator_types(), later_operator_types())) {
    for (std::size_t start = 0; start < type.names.size();) {
      const std::size_t end = std::min(type.names.find(' ', start), type.names.size());
      index.emplace(type.names.substr(start, end - start), &type);
      start = end + 1;
    }
  }
  return index;
}

}  // namespace

std::vector<std::string_view> operator_type_names() {
  std::vector<std::string_view> names;
  for (const auto& entry : index_by_name()) names.push_back(entry.first);
  return names;
}

bool is_in_version_1(const OperatorType& type) {
  return std::ranges::none_of(later_operator_types(),
                              [&](const OperatorType& later) { return &later == &type; });
}

const OperatorType& unknown_operator_type() {
  static const OperatorType type{"", nullptr, opaque, Keeps::everything};
  return type;
}

const OperatorType* find_operator_type(std::string_view name) {
  static const auto index = index_by_name();
  const auto entry = index.find(name);
  return entry == index.end() ? nullptr : entry->second;
}

// Only an Einsum of exactly two inputs is priced as a contraction.
const OperatorType* find_operator_type(std::string_view name, std::size_t input_count) {
  static const OperatorType einsum_of_one{"Einsum", rules::einsum};
  static const OperatorType einsum_of_many{"Einsum", rules::einsum, compound, Keeps::inputs};
  if (name != "Einsum" || input_count == 2) return find_operator_type(name);
  return input_count < 2 ? &einsum_of_one : &einsum_of_many;
}

}  // namespace shardwright
