#pragma once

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
struct Rule {
  struct Factor {
    std::int64_t size = 1;
    bool is_splittable = true;

    auto operator<=>(const Factor&) const = default;
  };
  using Dimension = std::vector<FactorId>;
  using Operand = std::vector<Dimension>;

  std::vector<Factor> factors;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;

  // A dimension with a new factor.
  Dimension splittable(std::int64_t size);
  Dimension whole(std::int64_t size);
  // An operand with a new factor for each dimension.
  Operand splittable(const Shape& shape);
  Operand whole(const Shape& shape);
  void forbid_splitting(const Dimension& dimension);

  std::int64_t size_of(const Dimension& dimension) const;
  Shape shape_of(const Operand& operand) const;

  auto operator<=>(const Rule&) const = default;
};

// The shape to which NumPy would broadcast these.
Shape broadcast_shape(std::span<const Shape> shapes);
// The trailing dimensions of `full`, without those that `shape` broadcasts over.
Rule::Operand broadcast_operand(const Rule& rule, const Rule::Operand& full, const Shape& shape);

// The rule that a signature such as "*mk,*kn->*mn" gives for these input shapes.
//   a      a factor, which may be split          A     one that may not
//   (ab)   a dimension of several factors        *     any leading dimensions, broadcast
// Throws an InputError if the shapes do not match it.
Rule rule_from_signature(std::string_view signature, std::span<const Shape> inputs);

// Factors as fine as both shapes need. Where they cannot share one, each keeps its own, whole.
Rule reshape_rule(const Shape& from, const Shape& to);

}  // namespace shardwright
