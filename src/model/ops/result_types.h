#pragma once

#include <cstdint>

#include "model/graph/call.h"

namespace shardwright {

// How the element types of an operator's outputs follow from its call.
enum class ResultType : std::uint8_t {
  promoted,  // That of input 0, unless it is combined with real numbers that need more.
  first_input,
  last_input,
  unread_input,  // That of input 1, which the operator has for no other purpose.
  boolean,
  int32,
  int64,
  float32,
  attribute,           // An ONNX code in an attribute such as "to" or "dtype", or else float32.
  attribute_or_input,  // The same, or else that of input 0.
  index_and_value,     // A single output is the value.
  value_and_index,
  value_and_mask,
  value_and_statistics,
  quantised,
  dequantised,
  quantised_with_scale,
};

ElementType result_type(ResultType kind, const Call& call);

}  // namespace shardwright
