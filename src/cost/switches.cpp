#include "cost/switches.h"

#include <string>

namespace shardwright {

bool is_matmul(std::string_view type_name) {
  return type_name == "MatMul" || type_name == "Gemm" || type_name == "BatchMatMul";
}

bool leads_its_readers(std::string_view type_name) {
  // The operators that MindSpore counts as elementwise, by its names and by ONNX's.
  constexpr std::string_view kNames =
      " Abs ACos Acos And ApproximateEqual Asin Assign AssignAdd Atan Atan2 Cast Ceil Cos Cosh "
      "DivNoNan Elu Erf Erfc Exp Expm1 FastGeLU Floor GeLU Gelu GreaterEqual GreaterOrEqual "
      "HardSigmoid HardSwish HSigmoid HSwish LeakyRelu Less LessEqual LessOrEqual Log Log1p "
      "LogicalAnd LogicalNot LogicalOr LogSoftmax Mish Mod Neg Not Or Pow Reciprocal ReLU Relu "
      "ReLU6 RepeatElements Round Rsqrt Selu SeLU Sigmoid Sign Sin Sinh Softmax Softplus "
      "Softsign Sqrt Square Swish Tan Tanh ";
  return kNames.find(" " + std::string(type_name) + " ") != std::string_view::npos;
}

}  // namespace shardwright
