#pragma once

#include <optional>

#include "model/graph/call.h"

// Constant folding: the evaluation of small constant tensors, from which exporters compute shapes.
// Each function is given a call that its rule has accepted and the shape of the result, and returns
// the result's values, or nothing if it does not know those of an input.
namespace shardwright::folds {

// A long double holds every 64-bit integer and every double exactly.
using Number = long double;
using Values = std::optional<std::vector<Number>>;

// Stores the values in the tensor, rounded to its type. If they do not fit it, they stay unknown.
void store(const Values& values, Tensor& tensor);

// Operators that only move elements.
Values same_values(const Call& call, const Shape& result);
Values gather(const Call& call, const Shape& result);
Values slice(const Call& call, const Shape& result);
Values split(const Call& call, const Shape& result);
Values concat(const Call& call, const Shape& result);
Values transpose(const Call& call, const Shape& result);
Values repeat(const Call& call, const Shape& result);
Values where(const Call& call, const Shape& result);

// Operators whose values follow from sizes.
Values shape(const Call& call, const Shape& result);
Values size(const Call& call, const Shape& result);
Values constant_of_shape(const Call& call, const Shape& result);
Values range(const Call& call, const Shape& result);

// Arithmetic. A binary operation gets the call too, since its result may depend on the element
// types and attributes.
using Unary = Number (*)(Number);
using Binary = Number (*)(const Call&, Number, Number);
Values map(const Call& call, Unary operation);
Values combine(const Call& call, const Shape& result, Binary operation);
Values reduce(const Call& call, const Shape& result, Binary operation);
Values clip(const Call& call, const Shape& result);

template <Unary kOperation>
Values each(const Call& call, const Shape& /*result*/) {
  return map(call, kOperation);
}
template <Binary kOperation>
Values pairs(const Call& call, const Shape& result) {
  return combine(call, result, kOperation);
}
template <Binary kOperation>
Values across(const Call& call, const Shape& result) {
  return reduce(call, result, kOperation);
}

}  // namespace shardwright::folds
