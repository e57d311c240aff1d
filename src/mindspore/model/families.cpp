#include "mindspore/model/families.h"

#include <unordered_map>
#include <vector>

#include "model/ops/operator_types.h"

namespace shardwright::mindspore {
namespace {

using enum Family;
using K = Keeping;

const std::vector<Traits>& listed_traits() {
  static const std::vector<Traits> traits{
      {"MatMul:Gemm BatchMatMul", matmul, K::factors},
      {"Conv2D:Conv", convolution, K::factors},
      {"BatchNorm:BatchNormalization", batch_norm, K::factors},
      {"MaxPool", pooling, K::everything},
      {"AvgPool:AveragePool", pooling},

      {"Add:TensorAdd Sub FloorDiv FloorMod Greater Equal NotEqual AssignSub", broadcast},
      {"Less LessEqual:LessOrEqual GreaterEqual:GreaterOrEqual ApproximateEqual LogicalAnd:And "
       "LogicalOr:Or Assign AssignAdd",
       broadcast},
      {"Mul", broadcast, K::factors},
      {"Div RealDiv", broadcast, K::divisor},
      {"DivNoNan Mod", broadcast, K::divisor},
      {"Pow", broadcast, K::power},
      {"Atan2", broadcast, K::inputs},
      {"Maximum:Max Minimum:Min", broadcast, K::inputs},
      {"BiasAdd", bias_add},
      {"PReLU", prelu, K::inputs},

      {"Cast Neg Ceil Floor Round Sign LogicalNot:Not RepeatElements", unary},
      {"ReLU:Relu Tanh Sigmoid Sqrt Rsqrt Reciprocal Elu", unary, K::output},
      {"Softmax LogSoftmax", unary, K::output, 1},
      {"Exp Log Square Abs ReLU6 Softplus Softsign Erf Erfc Expm1 Log1p Sin Cos Tan Sinh Cosh "
       "ACos:Acos Asin Atan LeakyRelu SeLU:Selu Mish Swish HSigmoid:HardSigmoid HSwish:HardSwish",
       unary, K::inputs},
      {"GeLU:Gelu FastGeLU", unary, K::everything},
      {"L2Normalize ArgMaxWithValue ArgMinWithValue", unary, K::everything, 1},
      {"Transpose Squeeze ExpandDims:Unsqueeze BroadcastTo:Expand StridedSlice:Slice Split CumSum",
       unary, K::nothing, 1},
      {"Dropout", dropout, K::output, 1},

      {"LayerNorm:LayerNormalization RmsNorm:RMSNormalization", layer_norm, K::layer_norm},
      {"SoftmaxCrossEntropyWithLogits", cross_entropy, K::cross_entropy},
      {"ReduceSum", reduction, K::nothing, 1},
      {"ReduceMax ReduceMin", reduction, K::output, 1},
      {"ReduceMean", mean, K::nothing, 1},
      {"ReduceL2 ReduceProd", by_rule, K::everything, 1},
      {"Gather:GatherV2", gather, K::indices, 2},
      {"Reshape:Flatten", reshape, K::nothing, 1},
      {"Range ConstantOfShape", by_rule, K::nothing, 0},
  };
  return traits;
}

struct Entry {
  const Traits* traits = nullptr;
  std::string_view mindspore_name;
};

const Entry* find_entry(std::string_view type_name) {
  static const auto index = [] {
    std::unordered_map<std::string_view, Entry> entries;
    for (const Traits& traits : listed_traits()) {
      const std::string_view names = traits.names;
      std::string_view mindspore_name;
      for (std::size_t start = 0; start < names.size();) {
        const std::string_view name = names.substr(start, names.find_first_of(" :", start) - start);
        if (start == 0 || names[start - 1] == ' ') mindspore_name = name;
        entries.emplace(name, Entry{&traits, mindspore_name});
        start += name.size() + 1;
      }
    }
    return entries;
  }();
  const auto entry = index.find(type_name);
  return entry == index.end() ? nullptr : &entry->second;
}

}  // namespace

const Traits& traits_of(std::string_view type_name) {
  if (const Entry* entry = find_entry(type_name)) return *entry->traits;
  static const std::unordered_map<Keeps, Traits> unlisted{
      {Keeps::nothing, {"", by_rule, K::nothing}},
      {Keeps::fixed_inputs, {"", by_rule, K::fixed_inputs}},
      {Keeps::factors, {"", by_rule, K::factors}},
      {Keeps::inputs, {"", by_rule, K::inputs}},
      {Keeps::output, {"", by_rule, K::output}},
      {Keeps::everything, {"", by_rule, K::everything}}};
  const OperatorType* type = find_operator_type(type_name);
  return unlisted.at(type == nullptr ? Keeps::nothing : type->keeps);
}

std::string_view mindspore_name_of(std::string_view type_name) {
  const Entry* entry = find_entry(type_name);
  return entry == nullptr ? type_name : entry->mindspore_name;
}

}  // namespace shardwright::mindspore
