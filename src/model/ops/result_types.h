#pragma once

#include <cstdint>

#include "model/graph/call.h"

namespace shardwright {

// How the element types of an operator's outputs follow from its call.
enum class ResultType : std::uint8_t {
  // The type of input 0. Integers give way to another input's real type, and a real type gives way
  // to a wider one in an input with at least as many elements.
  promoted,
  first_input,
  third_input,
  last_input,
  unread_input,  // The type of input 1, which the operator has for no other purpose.
  boolean,
  int32,
  int64,
  float32,
  attribute,           // An ONNX code in an attribute such as "to" or "dtype", or else float32.
  attribute_or_input,  // The same attribute, or else the type of input 0.
  index_and_value,     // The index comes first. If there is only one output, it is the value.
  table_and_lengths,   // The type of input 2, but int32 for output 1.
  value_and_index,
  value_and_mask,
  value_and_statistics,
  value_and_state,  // The further outputs have the type of input 3, if there is one.
  quantised,
  requantised,  // The type of the result's zero point, which is input 7 or 8, or else float32.
  dequantised,
  quantised_with_scale,
};

ElementType result_type(ResultType kind, const Call& call);

}  // namespace shardwright
