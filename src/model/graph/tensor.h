#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/signature.h"

namespace shardwright {

using Shape = std::vector<std::int64_t>;
using TensorId = std::uint32_t;
using OperatorId = std::uint32_t;
inline constexpr TensorId kNoTensor = std::numeric_limits<TensorId>::max();
inline constexpr OperatorId kNoOperator = std::numeric_limits<OperatorId>::max();

inline constexpr std::size_t kMostDimensions = 32;
inline constexpr std::int64_t kMostElements = std::int64_t{1} << 52;
// Constants of up to this many elements keep their values, since shapes are computed from them.
inline constexpr std::int64_t kMostKnownValues = 1024;

struct ElementType {
  std::string_view name;
  int onnx_code = 0;
  int bytes = 0;  // Rounded up.
  bool is_float = false;
  int bits = 8 * bytes;  // Elements of fewer than 8 are packed.

  bool operator==(const ElementType&) const = default;
};

inline constexpr ElementType kFloat32{"float32", 1, 4, true};
inline constexpr ElementType kBfloat16{"bfloat16", 16, 2, true};
inline constexpr ElementType kUint8{"uint8", 2, 1, false};
inline constexpr ElementType kInt32{"int32", 6, 4, false};
inline constexpr ElementType kInt64{"int64", 7, 8, false};
inline constexpr ElementType kBool{"bool", 9, 1, false};

// Both throw an InputError for a type that we do not know.
ElementType element_type_named(std::string_view name);
ElementType element_type_of_onnx_code(std::int64_t code);

enum class TensorKind : std::uint8_t {
  input,      // Given anew at each training or inference step.
  parameter,  // A weight: stored, and trained in the training phase unless it is frozen.
  constant,   // Stored, and never trained.
  result,     // Computed by an operator.
};

// What is known about the values of a tensor, however large it is. This is how a causal mask is
// traced from the operators that build it to the attention that uses it.
struct Pattern {
  // Values that rise by one along a dimension, and are the same along all others.
  struct Positions {
    std::size_t dimensions_after = 0;  // 0 for a row, 1 for a column.
    double first = 0;

    static auto fields(auto& self) { return std::tie(self.dimensions_after, self.first); }
  };

  // The value of all elements, if they are equal.
  std::optional<double> everywhere = std::nullopt;
  // The value of all elements above the diagonal of the last two dimensions, if the tensor is
  // derived from a triangular one.
  std::optional<double> above_diagonal = std::nullopt;
  std::optional<Positions> positions = std::nullopt;
  // For a tensor of indices, whose last dimension lists coordinates: the positions that each
  // coordinate holds, if any, with that last dimension left out.
  std::vector<std::optional<Positions>> coordinates = {};

  static auto fields(auto& self) {
    auto& [everywhere, above_diagonal, positions, coordinates] = self;
    return std::tie(everywhere, above_diagonal, positions, coordinates);
  }
};

// How a checkpoint stores a weight in fewer bits than its type (model/tuning/quantised_weights.h).
struct Quantised {
  double element_bytes = 0;  // With the element's share of the scales, which are split as it is.
  bool is_integer = false;

  static auto fields(auto& self) { return std::tie(self.element_bytes, self.is_integer); }
};

// All that is known of a tensor but its name. The layers of a model repeat a few of these.
struct Tensor {
  Shape shape;
  ElementType type = kFloat32;
  TensorKind kind = TensorKind::result;
  std::optional<std::vector<std::int64_t>> values = std::nullopt;  // Row-major, if known.
  // True if, used as an attention mask, it hides at least every later key from each query.
  bool is_causal_mask = false;
  std::optional<std::vector<double>> reals = std::nullopt;  // Like `values`, for real numbers.
  Pattern pattern = {};
  // For a causal mask: at most how many of the latest keys a query sees, or 0 if that is not known.
  std::int64_t window = 0;
  bool is_frozen = false;  // A parameter that is not trained.
  // The file declares it as uint8, with several of its elements in each byte of the last dimension.
  bool is_declared_as_bytes = false;
  // What version 1 of the cost model takes it for, if not for `kind` (model/graph/version_1.h).
  std::optional<TensorKind> kind_in_version_1 = std::nullopt;
  std::optional<Quantised> quantised = std::nullopt;

  // The bindings name every member, so a new one cannot be forgotten here. A type goes by its code,
  // since the address of its name means nothing to another rank.
  static auto fields(auto& self) {
    auto& [shape, type, kind, values, is_causal_mask, reals, pattern, window, is_frozen,
           is_declared_as_bytes, kind_in_version_1, quantised] = self;
    return std::tie(shape, type.onnx_code, type.bits, kind, values, is_causal_mask, reals, pattern,
                    window, is_frozen, is_declared_as_bytes, kind_in_version_1, quantised);
  }
};

struct NamedTensor : Tensor {
  NamedTensor(std::string own_name, Tensor tensor)
      : Tensor(std::move(tensor)), name(std::move(own_name)) {}
  NamedTensor(std::string own_name, Shape sizes, ElementType element_type,
              TensorKind tensor_kind = TensorKind::result)
      : NamedTensor(std::move(own_name), {std::move(sizes), element_type, tensor_kind}) {}

  std::string name;
};

// Two tensors have one signature if they are equal in every field.
Signature signature_of(const Tensor& tensor);

// Throws an InputError for a negative size, or for a shape past the limits above.
std::int64_t element_count(std::span<const std::int64_t> shape);
// The size of so many elements, which may be packed several to a byte.
inline std::int64_t whole_bytes(std::int64_t elements, double element_bytes) {
  return static_cast<std::int64_t>(std::ceil(static_cast<double>(elements) * element_bytes));
}
std::string to_string(std::span<const std::int64_t> shape);

}  // namespace shardwright
