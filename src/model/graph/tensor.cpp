#include "model/graph/tensor.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "shardwright/error.h"

namespace shardwright {
namespace {

constexpr std::array kElementTypes{
    kFloat32,
    kBfloat16,
    kInt64,
    kBool,
    kUint8,
    ElementType{"int8", 3, 1, false},
    ElementType{"uint16", 4, 2, false},
    ElementType{"int16", 5, 2, false},
    kInt32,
    ElementType{"float16", 10, 2, true},
    ElementType{"float64", 11, 8, true},
    ElementType{"uint32", 12, 4, false},
    ElementType{"uint64", 13, 8, false},
    ElementType{"float8e4m3fn", 17, 1, true},
    ElementType{"float8e4m3fnuz", 18, 1, true},
    ElementType{"float8e5m2", 19, 1, true},
    ElementType{"float8e5m2fnuz", 20, 1, true},
    ElementType{"float8e8m0", 24, 1, true},
    ElementType{"uint4", 21, 1, false, 4},
    ElementType{"int4", 22, 1, false, 4},
    ElementType{"float4e2m1", 23, 1, true, 4},
    ElementType{"uint2", 25, 1, false, 2},
    ElementType{"int2", 26, 1, false, 2},
};

[[noreturn]] void reject_type(std::string_view type) {
  std::vector<std::string_view> names;
  names.reserve(kElementTypes.size());
  for (const ElementType& known : kElementTypes) names.push_back(known.name);
  throw InputError(fmt::format("the element type {} is not supported; use one of {}", type,
                               fmt::join(names, ", ")));
}

}  // namespace

ElementType element_type_named(std::string_view name) {
  const auto* type = std::ranges::find(kElementTypes, name, &ElementType::name);
  if (type == kElementTypes.end()) reject_type(fmt::format("'{}'", name));
  return *type;
}

ElementType element_type_of_onnx_code(std::int64_t code) {
  const auto* type = std::ranges::find(kElementTypes, code, &ElementType::onnx_code);
  if (type == kElementTypes.end()) reject_type(fmt::format("with ONNX code {}", code));
  return *type;
}

Signature signature_of(const Tensor& tensor) {
  Signature signature;
  signature.add(tensor);
  return signature;
}

std::int64_t element_count(std::span<const std::int64_t> shape) {
  if (shape.size() > kMostDimensions) {
    throw InputError(fmt::format("a shape has {} dimensions; at most {} are supported",
                                 shape.size(), kMostDimensions));
  }
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) {
      throw InputError(
          fmt::format("the shape {} has a negative size; correct it", to_string(shape)));
    }
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(size, 1), &count) ||
        count > kMostElements) {
      throw InputError(fmt::format("the shape {} has more than 2^52 elements; check its sizes",
                                   to_string(shape)));
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

std::string to_string(std::span<const std::int64_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

}  // namespace shardwright
