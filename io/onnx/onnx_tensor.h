#pragma once

#include <onnx/onnx_pb.h>

#include <functional>
#include <string>
#include <string_view>

#include "model/graph/tensor.h"

// A tensor's data is kept only if it is no longer than this. Longer data is dropped, but for one
// fact: if it is a triangular mask, the bytes of the element above the diagonal are stored in the
// tensor's doc_string.
namespace shardwright {

inline constexpr int kLongestKeptField = kMostKnownValues * 10;  // A varint has up to 10 bytes.
// The indices of a sparse tensor may have a coordinate for each dimension.
inline constexpr std::size_t kLongestKeptSparseField = kLongestKeptField * kMostDimensions;

// Whether a longer field may be a vector of positions. Such a field is kept, since masks are built
// by comparing positions.
bool may_be_positions(const onnx::TensorProto& header, std::int64_t length);

// Returns the element above the diagonal, or nothing if the field does not hold a triangle. It
// reads one row at a time and stops at the first mismatch, so only one row of a weight is ever
// read.
std::string scan_for_triangle(const onnx::TensorProto& header, int field, std::int64_t length,
                              const std::function<std::string_view(std::int64_t)>& next_bytes);

NamedTensor constant_from(const onnx::TensorProto& proto, const std::string& name);
// The dense tensor, which is what runtimes make of a sparse one when they load it.
NamedTensor constant_from(const onnx::SparseTensorProto& proto, const std::string& name);

}  // namespace shardwright
