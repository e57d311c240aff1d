#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "model/graph/tensor.h"

namespace shardwright {

using FactorId = std::uint32_t;

// An operator as nested loops, in the manner of einsum. Each loop is a factor. A dimension of an
// operand runs over a list of factors, major first; one of size 1 has none. A factor that no output
// has is summed over. Shapes, layouts, partial sums and operation counts all follow from this.
//
// For example, a MatMul has the factors m, k and n, the inputs [m][k] and [k][n], and the output
// [m][n]. Splitting k leaves partial sums. A Reshape from [6] to [2, 3] has two factors a and b,
// the input [a b] and the output [a][b].
struct Rule {
  struct Factor {
    std::int64_t size = 1;
    bool is_splittable = true;

    auto operator<=>(const Factor&) const = default;
  };
  using Dimension = std::vector<FactorId>;
  using Operand = std::vector<Dimension>;

  // A product of two tensors, with one multiply-add for each combination of its loops.
  struct Product {
    static constexpr int kInner = -1;  // A tensor that the operator has made itself.

    Dimension loops;
    std::array<int, 2> inputs = {kInner, kInner};
    double share = 1;  // Of the multiply-adds, those that a mask or a router leaves.

    auto operator<=>(const Product&) const = default;
  };

  std::vector<Factor> factors;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  // What the operator multiplies, unless that follows from its type's Work.
  std::vector<Product> products;
  std::int64_t serial_steps = 1;  // A recurrence runs its products in so many steps, one by one.

  // These two make a dimension with a new factor, which may be split or must stay whole.
  Dimension splittable(std::int64_t size);
  Dimension whole(std::int64_t size);
  // These two make an operand with a new factor for each dimension.
  Operand splittable(const Shape& shape);
  Operand whole(const Shape& shape);
  void forbid_splitting(const Dimension& dimension);

  std::int64_t size_of(const Dimension& dimension) const;
  Shape shape_of(const Operand& operand) const;

  auto operator<=>(const Rule&) const = default;
};

// The factors that any of the operands has, rising.
Rule::Dimension factors_of(std::span<const Rule::Operand> operands);
inline Rule::Dimension loops_over(const Rule::Operand& one, const Rule::Operand& other) {
  return factors_of(std::array{one, other});
}
// The factors of `operands` that one of `outputs` lacks.
Rule::Dimension reduced_factors(std::span<const Rule::Operand> operands,
                                std::span<const Rule::Operand> outputs);

// The shape to which NumPy would broadcast all of `shapes`.
Shape broadcast_shape(std::span<const Shape> shapes);
// The operand for a tensor of this shape that is broadcast to `full`: the trailing dimensions of
// `full`, with no factor where `shape` has size 1.
Rule::Operand broadcast_operand(const Rule& rule, const Rule::Operand& full, const Shape& shape);

// The rule that a signature such as "*mk,*kn->*mn" gives for these input shapes.
//   a      a factor, which may be split          A     one that may not
//   (ab)   a dimension of several factors        *     any leading dimensions, broadcast
// Throws an InputError if the shapes do not match it.
Rule rule_from_signature(std::string_view signature, std::span<const Shape> inputs);

// The rule of a reshape. Dimensions are divided into the factors that both shapes share, and those
// may be split. Where the shapes have no factor in common, each keeps its own, which stays whole.
Rule reshape_rule(const Shape& from, const Shape& to);

}  // namespace shardwright
