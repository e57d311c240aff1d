#pragma once

#include <optional>

#include "model/call.h"

// Evaluation of small integer tensors, from which exporters compute shapes. Each function is given
// a call that its rule has accepted and the shape of the result, and returns the result's values,
// or nothing if it does not know those of an input.
namespace shardwright::folds {

using Values = std::optional<Integers>;

Values same_values(const Call& call, const Shape& result);
Values cast(const Call& call, const Shape& result);
Values shape(const Call& call, const Shape& result);
Values gather(const Call& call, const Shape& result);
Values slice(const Call& call, const Shape& result);
Values concat(const Call& call, const Shape& result);
Values expand(const Call& call, const Shape& result);
Values constant_of_shape(const Call& call, const Shape& result);
Values range(const Call& call, const Shape& result);
Values where(const Call& call, const Shape& result);
Values add(const Call& call, const Shape& result);
Values subtract(const Call& call, const Shape& result);
Values multiply(const Call& call, const Shape& result);
Values divide(const Call& call, const Shape& result);
Values negate(const Call& call, const Shape& result);
Values least(const Call& call, const Shape& result);
Values greatest(const Call& call, const Shape& result);
Values equal(const Call& call, const Shape& result);
Values less(const Call& call, const Shape& result);
Values greater(const Call& call, const Shape& result);

}  // namespace shardwright::folds
