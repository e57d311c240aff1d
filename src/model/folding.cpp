#include "model/folding.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "model/operator_rules.h"
#include "shardwright/error.h"

namespace shardwright::folds {
namespace {

bool knows_all_inputs(const Call& call) {
  return std::ranges::all_of(call.inputs,
                             [](const Tensor* input) { return input == nullptr || input->values; });
}

// Calls `value_at(index)` for each position in the result, in row-major order.
Values tabulate(const Call& call, const Shape& result, const auto& value_at) {
  if (!knows_all_inputs(call)) return std::nullopt;
  Integers values;
  Integers index(result.size());
  for (std::int64_t left = element_count(result); left > 0; --left) {
    values.push_back(value_at(index));
    for (std::size_t i = index.size(); i-- > 0 && ++index[i] == result[i];) index[i] = 0;
  }
  return values;
}

// The index may have more dimensions than the tensor, which is then broadcast.
std::int64_t element(const Tensor& tensor, std::span<const std::int64_t> index) {
  index = index.last(tensor.shape.size());
  std::int64_t position = 0;
  for (std::size_t i = 0; i < index.size(); ++i) {
    position = position * tensor.shape[i] + (tensor.shape[i] == 1 ? 0 : index[i]);
  }
  return (*tensor.values)[position];
}

// Computed in 128 bits, so that an overflow wraps around, as it does when the model runs.
Values combine(const Call& call, const Shape& result, const auto& operation) {
  return tabulate(call, result, [&](const Integers& index) {
    std::int64_t value = element(call.input(0), index);
    for (std::size_t i = 1; i < call.inputs.size(); ++i) {
      value = static_cast<std::int64_t>(
          operation(__int128{value}, __int128{element(call.input(i), index)}));
    }
    return value;
  });
}

}  // namespace

Values same_values(const Call& call, const Shape& /*result*/) { return call.input(0).values; }

Values cast(const Call& call, const Shape& result) {
  const bool to_bool = call.integer("to", 0) == kBool.onnx_code;
  return tabulate(call, result, [&](const Integers& index) {
    const std::int64_t value = element(call.input(0), index);
    return to_bool && value != 0 ? 1 : value;
  });
}

Values shape(const Call& call, const Shape& /*result*/) { return rules::reported_sizes(call); }

Values gather(const Call& call, const Shape& result) {
  const std::size_t axis = call.axis(0);
  const std::size_t index_rank = call.shape(1).size();
  const std::int64_t size = call.shape(0)[axis];
  return tabulate(call, result, [&](const Integers& index) {
    const std::int64_t row = element(call.input(1), std::span(index).subspan(axis, index_rank));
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

Values concat(const Call& call, const Shape& result) {
  const std::size_t axis = call.axis(0);
  return tabulate(call, result, [&](Integers index) {
    std::size_t input = 0;
    while (index[axis] >= call.shape(input)[axis]) index[axis] -= call.shape(input++)[axis];
    return element(call.input(input), index);
  });
}

Values expand(const Call& call, const Shape& result) {
  return tabulate(call, result,
                  [&](const Integers& index) { return element(call.input(0), index); });
}

Values constant_of_shape(const Call& call, const Shape& result) {
  return Integers(element_count(result), call.integer("value", 0));
}

Values range(const Call& call, const Shape& result) {
  return tabulate(call, result, [&](const Integers& index) {
    return call.values(0)[0] + index[0] * call.values(2)[0];
  });
}

Values where(const Call& call, const Shape& result) {
  return tabulate(call, result, [&](const Integers& index) {
    return element(call.input(element(call.input(0), index) != 0 ? 1 : 2), index);
  });
}

Values add(const Call& call, const Shape& result) { return combine(call, result, std::plus{}); }

Values subtract(const Call& call, const Shape& result) {
  return combine(call, result, std::minus{});
}

Values multiply(const Call& call, const Shape& result) {
  return combine(call, result, std::multiplies{});
}

Values divide(const Call& call, const Shape& result) {
  return combine(call, result, [](auto dividend, auto divisor) {
    if (divisor == 0) throw InputError("it divides by zero; correct the graph");
    return dividend / divisor;
  });
}

Values negate(const Call& call, const Shape& result) {
  return tabulate(call, result, [&](const Integers& index) {
    return static_cast<std::int64_t>(-__int128{element(call.input(0), index)});
  });
}

Values least(const Call& call, const Shape& result) {
  return combine(call, result, [](auto a, auto b) { return std::min(a, b); });
}

Values greatest(const Call& call, const Shape& result) {
  return combine(call, result, [](auto a, auto b) { return std::max(a, b); });
}

Values equal(const Call& call, const Shape& result) {
  return combine(call, result, std::equal_to{});
}

Values less(const Call& call, const Shape& result) { return combine(call, result, std::less{}); }

Values greater(const Call& call, const Shape& result) {
  return combine(call, result, std::greater{});
}

}  // namespace shardwright::folds
