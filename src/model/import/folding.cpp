#include "model/import/folding.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "model/ops/operator_rules.h"

namespace shardwright::folds {
namespace {

static_assert(std::numeric_limits<Number>::digits >= 64);

bool is_known(const Tensor* tensor) { return tensor == nullptr || tensor->values || tensor->reals; }

Number at(const Tensor& tensor, std::int64_t position) {
  return tensor.values ? static_cast<Number>((*tensor.values)[position])
                       : (*tensor.reals)[position];
}

// The row-major position of an index. An index that is too large wraps around, and extra leading
// dimensions are ignored, which serves both broadcasting and tiling.
std::int64_t position_in(const Shape& shape, std::span<const std::int64_t> index) {
  index = index.last(shape.size());
  std::int64_t position = 0;
  for (std::size_t i = 0; i < index.size(); ++i)
    position = position * shape[i] + index[i] % shape[i];
  return position;
}

Number element(const Tensor& tensor, std::span<const std::int64_t> index) {
  return at(tensor, position_in(tensor.shape, index));
}

// Calls `visit(index)` for every index of the shape, in row-major order.
void for_each_index(const Shape& shape, const auto& visit) {
  Integers index(shape.size());
  for (std::int64_t left = element_count(shape); left > 0; --left) {
    visit(index);
    for (std::size_t i = index.size(); i-- > 0 && ++index[i] == shape[i];) index[i] = 0;
  }
}

Values tabulate(const Call& call, const Shape& result, const auto& value_at) {
  if (!std::ranges::all_of(call.inputs, is_known)) return std::nullopt;
  std::vector<Number> values;
  for_each_index(result, [&](const Integers& index) { values.push_back(value_at(index)); });
  return values;
}

double round_to(const ElementType& type, Number value) {
  if (type.bytes == 8) return static_cast<double>(value);
  if (type == kFloat32) return static_cast<float>(value);
  const int digits = type == kBfloat16 ? 8 : 11;
  const Number largest = type == kBfloat16 ? std::numeric_limits<float>::max() : 65504;
  int exponent = 0;
  const Number fraction = std::frexp(value, &exponent);
  const Number nearest =
      std::ldexp(std::nearbyint(std::ldexp(fraction, digits)), exponent - digits);
  return static_cast<double>(std::abs(nearest) > largest ? nearest * HUGE_VAL : nearest);
}

bool fits(const ElementType& type, Number value) {
  if (type == kBool) return true;
  const bool is_signed = type.name.starts_with("int");
  const int bits = type.bits;
  const Number limit = std::ldexp(Number{1}, std::min(bits - (is_signed ? 1 : 0), 63));
  return value < limit && value >= (is_signed ? -limit : 0);
}

}  // namespace

void store(const Values& values, Tensor& tensor) {
  const ElementType& type = tensor.type;
  if (!values || (type.is_float && type.bytes == 1)) return;
  if (type.is_float) {
    Reals& reals = tensor.reals.emplace();
    for (const Number value : *values) reals.push_back(round_to(type, value));
  } else if (std::ranges::all_of(*values, [&](Number value) { return fits(type, value); })) {
    Integers& integers = tensor.values.emplace();
    for (const Number value : *values) {
      integers.push_back(static_cast<std::int64_t>(type == kBool ? Number(value != 0) : value));
    }
  }
}

Values map(const Call& call, Unary operation) {
  if (!is_known(&call.input(0))) return std::nullopt;
  std::vector<Number> values(element_count(call.shape(0)));
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = operation(at(call.input(0), i));
  return values;
}

Values same_values(const Call& call, const Shape& /*result*/) {
  return map(call, [](Number value) { return value; });
}

Values gather(const Call& call, const Shape& result) {
  const std::size_t axis = call.axis(0);
  const std::size_t index_rank = call.shape(1).size();
  const std::int64_t size = call.shape(0)[axis];
  return tabulate(call, result, [&](const Integers& index) {
    const std::int64_t row =
        call.values(1)[position_in(call.shape(1), std::span(index).subspan(axis, index_rank))];
    if (row < -size || row >= size) {
      throw InputError(fmt::format("index {} is out of range for size {}; correct it", row, size));
    }
    Integers source(index.data(), index.data() + axis);
    source.push_back(row < 0 ? row + size : row);
    source.insert(source.end(), index.data() + axis + index_rank, index.data() + index.size());
    return element(call.input(0), source);
  });
}

Values slice(const Call& call, const Shape& result) {
  const std::vector<SliceRange> ranges = slice_ranges(call);
  return tabulate(call, result, [&](Integers index) {
    for (std::size_t i = 0; i < index.size(); ++i) {
      index[i] = ranges[i].start + index[i] * ranges[i].step;
    }
    return element(call.input(0), index);
  });
}

// The input's size decides, so that either all parts of a Split are folded or none is.
Values split(const Call& call, const Shape& result) {
  if (element_count(call.shape(0)) > kMostKnownValues) return std::nullopt;
  const std::size_t axis = call.axis(0);
  const Integers sizes = rules::split_sizes(call);
  const std::int64_t start = std::reduce(sizes.data(), sizes.data() + call.output);
  return tabulate(call, result, [&](Integers index) {
    index[axis] += start;
    return element(call.input(0), index);
  });
}

Values concat(const Call& call, const Shape& result) {
  const std::size_t axis = call.axis(0);
  return tabulate(call, result, [&](Integers index) {
    std::size_t input = 0;
    while (index[axis] >= call.shape(input)[axis]) index[axis] -= call.shape(input++)[axis];
    return element(call.input(input), index);
  });
}

Values transpose(const Call& call, const Shape& result) {
  const std::vector<std::size_t> sources = rules::permutation(call);
  return tabulate(call, result, [&](const Integers& index) {
    Integers source(index.size());
    for (std::size_t i = 0; i < index.size(); ++i) source[sources[i]] = index[i];
    return element(call.input(0), source);
  });
}

Values repeat(const Call& call, const Shape& result) {
  return tabulate(call, result,
                  [&](const Integers& index) { return element(call.input(0), index); });
}

Values where(const Call& call, const Shape& result) {
  return tabulate(call, result, [&](const Integers& index) {
    return element(call.input(element(call.input(0), index) != 0 ? 1 : 2), index);
  });
}

Values shape(const Call& call, const Shape& /*result*/) {
  const Integers sizes = rules::reported_sizes(call);
  return std::vector<Number>(sizes.begin(), sizes.end());
}

Values size(const Call& call, const Shape& /*result*/) {
  return std::vector{static_cast<Number>(element_count(call.shape(0)))};
}

Values constant_of_shape(const Call& call, const Shape& result) {
  const Reals* real = call.attributes.find_reals("value");
  const auto integer = static_cast<Number>(call.integer("value", 0));
  return std::vector<Number>(element_count(result),
                             real != nullptr && !real->empty() ? real->front() : integer);
}

Values range(const Call& call, const Shape& result) {
  return tabulate(call, result, [&](const Integers& index) {
    return at(call.input(0), 0) + static_cast<Number>(index[0]) * at(call.input(2), 0);
  });
}

Values combine(const Call& call, const Shape& result, Binary operation) {
  return tabulate(call, result, [&](const Integers& index) {
    Number value = element(call.input(0), index);
    for (std::size_t i = 1; i < call.inputs.size(); ++i) {
      value = operation(call, value, element(call.input(i), index));
    }
    return value;
  });
}

Values reduce(const Call& call, const Shape& result, Binary operation) {
  const Tensor& input = call.input(0);
  if (!is_known(&input) || element_count(input.shape) == 0) return std::nullopt;
  const std::vector<bool> is_reduced = rules::reduced_axes(call);
  Shape kept = input.shape;
  for (std::size_t i = 0; i < kept.size(); ++i) kept[i] = is_reduced[i] ? 1 : kept[i];
  std::vector<Number> totals;
  totals.reserve(element_count(result));
  // In row-major order, each total gets its first term after all earlier totals have got theirs.
  for_each_index(input.shape, [&](const Integers& index) {
    const std::int64_t position = position_in(kept, index);
    if (position == std::ssize(totals)) return totals.push_back(element(input, index));
    totals[position] = operation(call, totals[position], element(input, index));
  });
  return totals;
}

Values clip(const Call& call, const Shape& result) {
  if (call.inputs.size() == 1) return std::nullopt;  // Old versions have the bounds as attributes.
  return tabulate(call, result, [&](const Integers& index) {
    Number value = element(call.input(0), index);
    if (call.has_input(1)) value = std::max(value, element(call.input(1), index));
    return call.has_input(2) ? std::min(value, element(call.input(2), index)) : value;
  });
}

}  // namespace shardwright::folds
