#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "model/ops/operator_rules.h"
#include "model/ops/rule_parts.h"
#include "shardwright/error.h"

namespace shardwright::rules {
namespace {

double bounded_scalar(const Call& call, std::size_t index) {
  const Reals numbers = call.numbers(index);
  if (numbers.size() == 1 && std::abs(numbers[0]) <= static_cast<double>(kMostElements)) {
    return numbers[0];
  }
  throw InputError(fmt::format("input {} must be one number within 2^52; correct it", index));
}

// The rule for a generated tensor that cannot be split, since each element depends on the size of
// the whole.
Rule generated_whole(const Shape& shape) {
  Rule rule;
  rule.outputs = {rule.whole(shape)};
  return rule;
}

}  // namespace

Integers reported_sizes(const Call& call) {
  const Shape& sizes = call.shape(0);
  const auto clamp = [&](std::int64_t index) {
    return std::clamp<std::int64_t>(index < 0 ? index + std::ssize(sizes) : index, 0,
                                    std::ssize(sizes));
  };
  const std::int64_t start = clamp(call.integer("start", 0));
  const std::int64_t end = std::max(start, clamp(call.integer("end", std::ssize(sizes))));
  return {sizes.begin() + start, sizes.begin() + end};
}

Rule shape(const Call& call) { return generated_whole({std::ssize(reported_sizes(call))}); }

Rule size(const Call& call) {
  call.input(0);
  return generated({});
}

Rule filled(const Call& call) { return generated(call.list("shape", 0)); }

Rule range(const Call& call) {
  const double step = bounded_scalar(call, 2);
  if (step == 0) throw InputError("its step is 0; correct the graph");
  const double count = std::ceil((bounded_scalar(call, 1) - bounded_scalar(call, 0)) / step);
  return generated(
      {static_cast<std::int64_t>(std::clamp(count, 0.0, 2 * static_cast<double>(kMostElements)))});
}

Rule window_function(const Call& call) { return generated_whole({call.single("size", 0)}); }

Rule mel_weights(const Call& call) {
  return generated_whole({call.single("dft_length", 1) / 2 + 1, call.single("num_mel_bins", 0)});
}

}  // namespace shardwright::rules
