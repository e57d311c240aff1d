#pragma once

#include <algorithm>
#include <cmath>

#include "model/import/folding.h"

// ONNX's arithmetic on single numbers, for folding.
namespace shardwright::folds {

inline Number negated(Number x) { return -x; }
inline Number magnitude(Number x) { return std::abs(x); }
inline Number sign(Number x) { return x == 0 || std::isnan(x) ? x : std::copysign(Number{1}, x); }
inline Number floored(Number x) { return std::floor(x); }
inline Number ceiling(Number x) { return std::ceil(x); }
inline Number rounded(Number x) { return std::nearbyint(x); }
inline Number root(Number x) { return std::sqrt(x); }
inline Number inverse(Number x) { return 1 / x; }
inline Number is_zero(Number x) { return x == 0; }

inline Number plus(const Call& /*call*/, Number a, Number b) { return a + b; }
inline Number minus(const Call& /*call*/, Number a, Number b) { return a - b; }
inline Number times(const Call& /*call*/, Number a, Number b) { return a * b; }
inline Number power(const Call& /*call*/, Number a, Number b) { return std::pow(a, b); }
inline Number least(const Call& /*call*/, Number a, Number b) { return std::min(a, b); }
inline Number greatest(const Call& /*call*/, Number a, Number b) { return std::max(a, b); }
inline Number equal(const Call& /*call*/, Number a, Number b) { return a == b; }
inline Number unequal(const Call& /*call*/, Number a, Number b) { return a != b; }
inline Number less(const Call& /*call*/, Number a, Number b) { return a < b; }
inline Number greater(const Call& /*call*/, Number a, Number b) { return a > b; }
inline Number at_most(const Call& /*call*/, Number a, Number b) { return a <= b; }
inline Number at_least(const Call& /*call*/, Number a, Number b) { return a >= b; }

inline Number quotient(const Call& call, Number a, Number b) {
  if (call.input(0).type.is_float) return a / b;
  if (b == 0) throw InputError("it divides by zero; correct the graph");
  return (a - std::fmod(a, b)) / b;
}

// The remainder has the sign of the divisor or, with the attribute "fmod", that of the dividend.
inline Number modulo(const Call& call, Number a, Number b) {
  const Number rest = std::fmod(a, b);
  return call.integer("fmod", 0) == 0 && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// ONNX's own definition of Range keeps its loop's trip count from being negative with a Relu.
inline Values clamped_count(const Call& call, const Shape& result) {
  if (!result.empty()) return std::nullopt;
  return map(call, [](Number x) { return std::max(x, Number{0}); });
}

}  // namespace shardwright::folds
