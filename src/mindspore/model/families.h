#pragma once

#include <cstdint>
#include <string_view>

namespace shardwright::mindspore {

// A family is the set of operators whose candidates and costs follow the same formulas.
enum class Family : std::uint8_t {
  matmul,
  unary,
  dropout,
  broadcast,
  bias_add,
  prelu,
  cross_entropy,
  layer_norm,
  convolution,
  batch_norm,
  pooling,
  reduction,
  mean,
  gather,
  reshape,
  holder,   // MindSpore's TmpIdentity: holds a weight or input whose readers must share a layout.
  by_rule,  // MindSpore has no formulas for it. It is cut by its Rule, and reads each input once.
};

// Which operands MindSpore keeps for the backward pass. In its terms, a tensor is "involved" if it
// depends on a parameter.
enum class Keeping : std::uint8_t {
  nothing,
  factors,  // Each of the first two inputs, if the other is involved.
  output,   // This and the next two apply if any input is involved.
  inputs,
  everything,
  fixed_inputs,  // The inputs that are not involved, if any input is.
  indices,
  divisor,
  power,
  layer_norm,
  cross_entropy,
};

// How MindSpore's search treats one type of operator.
struct Traits {
  static constexpr std::size_t kAll = SIZE_MAX;

  // MindSpore's name, and then ONNX's and other aliases after colons.
  std::string_view names;
  Family family = Family::by_rule;
  Keeping keeping = Keeping::nothing;
  std::size_t data_inputs = kAll;  // Later inputs are attributes, such as axes or a shape.
};

// A type that MindSpore does not list is priced by its rule.
const Traits& traits_of(std::string_view type_name);
std::string_view mindspore_name_of(std::string_view type_name);

}  // namespace shardwright::mindspore
