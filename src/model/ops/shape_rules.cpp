#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "model/ops/operator_rules.h"
#include "model/ops/rule_parts.h"
#include "shardwright/error.h"

namespace shardwright::rules {

Rule reshape(const Call& call) {
  const Shape& from = call.shape(0);
  Shape to = call.list("shape", 1);
  const bool zero_copies = call.integer("allowzero", 0) == 0;
  for (std::size_t i = 0; i < std::min(to.size(), from.size()); ++i) {
    if (to[i] == 0 && zero_copies) to[i] = from[i];
  }
  if (const auto inferred = std::ranges::find(to, -1); inferred != to.end()) {
    *inferred = 1;
    *inferred = element_count(from) / std::max<std::int64_t>(element_count(to), 1);
  }
  return reshape_rule(from, to);
}

Rule flatten(const Call& call) {
  const std::span<const std::int64_t> from = call.shape(0);
  const std::size_t axis = call.integer("axis", 1) == std::ssize(from) ? from.size() : call.axis(1);
  return reshape_rule(call.shape(0),
                      {element_count(from.first(axis)), element_count(from.subspan(axis))});
}

Rule squeeze(const Call& call) {
  const Shape& from = call.shape(0);
  const std::optional<Integers> axes = call.find_list("axes", 1);
  const std::vector<bool> is_named = mark_axes(axes.value_or(Integers()), from.size());
  Shape to;
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (axes ? !is_named[i] : from[i] != 1) to.push_back(from[i]);
  }
  return reshape_rule(from, to);
}

Rule unsqueeze(const Call& call) {
  const Shape& from = call.shape(0);
  const Integers axes = call.list("axes", 1);
  Shape to;
  auto next = from.begin();
  for (const bool is_new : mark_axes(axes, from.size() + axes.size())) {
    to.push_back(is_new ? 1 : *next++);
  }
  return reshape_rule(from, to);
}

std::vector<std::size_t> permutation(const Call& call) {
  const std::size_t rank = call.shape(0).size();
  Integers reversed(rank);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const Integers order = call.find_list("perm", 1).value_or(reversed);
  if (mark_axes(order, rank) != std::vector<bool>(rank, true)) {
    throw InputError(fmt::format("mismatched shapes: {} does not order {} dimensions; correct it",
                                 to_string(order), rank));
  }
  std::vector<std::size_t> sources;
  for (const std::int64_t axis : order) sources.push_back(normalise_axis(axis, rank));
  return sources;
}

Rule transpose(const Call& call) {
  Rule rule = like_first_input(call);
  std::ranges::transform(permutation(call), rule.outputs[0].begin(),
                         [&](std::size_t source) { return rule.inputs[0][source]; });
  return rule;
}

Rule expand(const Call& call) {
  Rule rule = generated(broadcast_shape(std::vector{call.shape(0), call.list("shape", 1)}));
  rule.inputs = {broadcast_operand(rule, rule.outputs[0], call.shape(0))};
  return rule;
}

Rule tile(const Call& call) {
  const Integers repeats = call.list("repeats", 1);
  expect_shapes(repeats.size() == call.shape(0).size(), "it needs one count for each dimension");
  Rule rule = like_first_input(call);
  for (std::size_t i = 0; i < repeats.size(); ++i) {
    rule.outputs[0][i] = joined(rule, {rule.splittable(repeats[i]), rule.inputs[0][i]});
  }
  return rule;
}

Rule repeat_elements(const Call& call) {
  const std::size_t axis = call.axis(0);
  const std::int64_t count = call.integer("rep", 0);
  if (count < 1) throw InputError("'rep' must be 1 or more; give it as an attribute");
  Rule rule = like_first_input(call);
  rule.outputs[0][axis] = joined(rule, {rule.inputs[0][axis], rule.whole(count)});
  return rule;
}

Rule slice(const Call& call) {
  Rule rule = like_first_input(call);
  const std::vector<SliceRange> ranges = slice_ranges(call);
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    if (ranges[i].count != call.shape(0)[i] || ranges[i].step != 1) {
      resize_axis(rule, i, ranges[i].count);
    }
  }
  return rule;
}

Rule concat(const Call& call) {
  const std::size_t axis = call.axis(0);
  Shape others = call.shape(0);
  others[axis] = 1;
  Rule rule = generated(others);
  std::int64_t total = 0;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    Shape shape = call.shape(i);
    const std::int64_t size = axis < shape.size() ? std::exchange(shape[axis], 1) : 0;
    if (shape != others) {
      throw InputError(fmt::format("mismatched shapes: inputs 0 and {} differ outside axis {}; {}",
                                   i, axis, "correct the shapes"));
    }
    rule.inputs.emplace_back(rule.outputs[0])[axis] = rule.whole(size);
    total = std::min(total + size, 2 * kMostElements);
  }
  rule.outputs[0][axis] = rule.whole(total);
  return rule;
}

Integers split_sizes(const Call& call) {
  const std::int64_t total = call.shape(0)[call.axis(0)];
  const auto count = static_cast<std::int64_t>(call.output_count);
  if (call.integer("num_outputs", count) != count) {
    throw InputError(fmt::format("num_outputs is not {}; name each of its outputs", count));
  }
  if (std::optional<Integers> sizes = call.find_list("split", 1)) {
    const auto is_valid = [&](std::int64_t size) { return size >= 0 && size <= total; };
    if (std::ssize(*sizes) != count || !std::ranges::all_of(*sizes, is_valid) ||
        std::reduce(sizes->begin(), sizes->end()) != total) {
      throw InputError(fmt::format("mismatched shapes: {} does not cut {} into {} outputs; {}",
                                   to_string(*sizes), total, count, "correct the graph"));
    }
    return *sizes;
  }
  Integers sizes;
  const std::int64_t usual = (total + count - 1) / count;
  for (std::int64_t i = 0; i < count; ++i) {
    sizes.push_back(std::clamp<std::int64_t>(total - i * usual, 0, usual));
  }
  return sizes;
}

// With equal parts the rule is "(Pn)->n,n,...", so a device may hold the same share of every part.
// Unequal parts stay whole.
Rule split(const Call& call) {
  const std::size_t axis = call.axis(0);
  const Integers sizes = split_sizes(call);
  Shape others = call.shape(0);
  others[axis] = 1;
  Rule rule;
  rule.inputs = {rule.splittable(others)};
  rule.outputs.assign(sizes.size(), rule.inputs[0]);
  Rule::Dimension& cut = rule.inputs[0][axis];
  if (std::ranges::count(sizes, sizes[0]) == std::ssize(sizes)) {
    cut = rule.whole(std::ssize(sizes));
    const Rule::Dimension part = rule.splittable(sizes[0]);
    cut.insert(cut.end(), part.begin(), part.end());
    for (Rule::Operand& output : rule.outputs) output[axis] = part;
  } else {
    cut = rule.whole(call.shape(0)[axis]);
    for (std::size_t i = 0; i < sizes.size(); ++i) rule.outputs[i][axis] = rule.whole(sizes[i]);
  }
  return rule;
}

}  // namespace shardwright::rules
