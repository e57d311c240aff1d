#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace shardwright {

using Shape = std::vector<std::int64_t>;
using TensorId = std::uint32_t;
using OperatorId = std::uint32_t;
inline constexpr TensorId kNoTensor = std::numeric_limits<TensorId>::max();
inline constexpr OperatorId kNoOperator = std::numeric_limits<OperatorId>::max();

inline constexpr std::size_t kMostDimensions = 32;
inline constexpr std::int64_t kMostElements = std::int64_t{1} << 52;
// The values of constants up to this size are followed, since shapes are computed from them.
inline constexpr std::int64_t kMostKnownValues = 1024;

struct ElementType {
  std::string_view name;
  int onnx_code = 0;
  int bytes = 0;
  bool is_float = false;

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
  input,      // Given anew at each step.
  parameter,  // A weight: stored, and trained in the training phase.
  constant,   // Stored, and never trained.
  result,     // Computed by an operator.
};

// What is known of a tensor of any size, so that masks can be followed to where they are used.
struct Pattern {
  // Values that rise by one along a dimension, and are the same along all others.
  struct Positions {
    std::size_t dimensions_after = 0;  // 0 for a row, 1 for a column.
    double first = 0;
  };

  std::optional<double> everywhere = std::nullopt;
  // The one value above the diagonal of the last two dimensions, if it stems from a triangle.
  std::optional<double> above_diagonal = std::nullopt;
  std::optional<Positions> positions = std::nullopt;
  // If its last dimension lists coordinates: the positions in each of them, without that dimension.
  std::vector<std::optional<Positions>> coordinates = {};
};

struct Tensor {
  std::string name;
  Shape shape;
  ElementType type = kFloat32;
  TensorKind kind = TensorKind::result;
  std::optional<std::vector<std::int64_t>> values = std::nullopt;  // Row-major, if known.
  OperatorId producer = kNoOperator;
  // As a mask of attention's scores, it hides at least every later key from each query.
  bool is_causal_mask = false;
  std::optional<std::vector<double>> reals = std::nullopt;  // As `values`, for floating point.
  Pattern pattern = {};
};

// Throws an InputError for a negative size, or for a shape past the limits above.
std::int64_t element_count(std::span<const std::int64_t> shape);
std::string to_string(std::span<const std::int64_t> shape);

}  // namespace shardwright
