#pragma once

#include <onnx/onnx_pb.h>

#include <functional>
#include <string>
#include <string_view>

#include "model/graph/tensor.h"

// A tensor's data is kept only if it is short. Of longer data one fact remains, in the tensor's
// doc_string: if it is a triangular mask, the bytes of the element above the diagonal.
namespace shardwright {

inline constexpr int kLongestKeptField = kMostKnownValues * 10;  // A varint has up to 10 bytes.

// Whether a field that is too long to keep is worth it after all, since masks are made by comparing
// vectors of positions.
bool may_be_positions(const onnx::TensorProto& header, std::int64_t length);

// Returns the element above the diagonal, or nothing if the field does not hold a triangle. It asks
// for one row at a time and stops at the first that does not fit, which for a weight is the first.
std::string scan_for_triangle(const onnx::TensorProto& header, int field, std::int64_t length,
                              const std::function<std::string_view(std::int64_t)>& next_bytes);

Tensor constant_from(const onnx::TensorProto& proto, const std::string& name);

}  // namespace shardwright
