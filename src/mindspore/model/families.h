#pragma once

#include <cstdint>
#include <string_view>

namespace shardwright::mindspore {

// Operators that have their candidates and costs by the same formulas.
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
  holder,   // MindSpore's TmpIdentity: a weight or an input, for readers that must agree on it.
  by_rule,  // One without formulas of MindSpore's: it follows its own rule, and reads each input.
};

// What the backward pass needs. A tensor is "involved" if it depends on a parameter.
enum class Keeping : std::uint8_t {
  nothing,
  factors,  // Each of the first two inputs, if the other is involved.
  output,   // These three, if any input is involved.
  inputs,
  everything,
  fixed_inputs,  // Those that are not involved, if any is.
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
