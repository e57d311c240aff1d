#include "model/ops/rule_parts.h"

#include <fmt/format.h>

#include <algorithm>

#include "shardwright/error.h"

namespace shardwright::rules {

Rule like_first_input(const Call& call) {
  Rule rule;
  rule.inputs = {rule.splittable(call.shape(0))};
  rule.outputs = rule.inputs;
  return rule;
}

Rule along_axes(const Call& call, const Integers& axes) {
  Rule rule = like_first_input(call);
  for (const std::int64_t axis : axes) {
    rule.forbid_splitting(rule.inputs[0][normalise_axis(axis, call.shape(0).size())]);
  }
  return rule;
}

Rule generated(const Shape& shape) {
  Rule rule;
  rule.outputs = {rule.splittable(shape)};
  return rule;
}

void broadcast_other_inputs(const Call& call, const Rule::Operand& full, Rule& rule) {
  for (std::size_t i = rule.inputs.size(); i < call.inputs.size(); ++i) {
    rule.inputs.push_back(call.has_input(i) ? broadcast_operand(rule, full, call.shape(i))
                                            : Rule::Operand());
  }
}

Rule::Operand leading(const Call& call, std::size_t input, const Rule::Operand& dimensions,
                      Rule& rule) {
  Rule::Operand operand;
  if (!call.has_input(input)) return operand;
  for (const std::int64_t size : call.shape(input)) {
    const std::size_t i = operand.size();
    const bool agrees = i < dimensions.size() && rule.size_of(dimensions[i]) == size;
    operand.push_back(agrees ? dimensions[i] : rule.whole(size));
  }
  return operand;
}

void forbid_partial_sums(Rule& rule) {
  rule.forbid_splitting(reduced_factors(rule.inputs, {rule.outputs.data(), 1}));
}

void resize_axis(Rule& rule, std::size_t axis, std::int64_t size) {
  rule.forbid_splitting(rule.inputs[0][axis]);
  rule.outputs[0][axis] = rule.whole(size);
}

Rule::Operand with_whole_sizes(Rule& rule, Rule::Operand leading, const Shape& sizes) {
  std::ranges::copy(rule.whole(sizes), std::back_inserter(leading));
  return leading;
}

Rule::Dimension joined(const Rule& rule, std::initializer_list<Rule::Dimension> parts) {
  element_count(rule.shape_of(parts));
  Rule::Dimension dimension;
  for (const Rule::Dimension& part : parts) std::ranges::copy(part, std::back_inserter(dimension));
  return dimension;
}

Shape spatial_part(const Shape& shape) {
  expect_shapes(shape.size() > kFirstSpatial,
                fmt::format("{} lacks a batch, channels or a spatial dimension", to_string(shape)));
  return {shape.begin() + kFirstSpatial, shape.end()};
}

void expect_shapes(bool match, std::string_view complaint) {
  if (!match) throw InputError(fmt::format("mismatched shapes: {}; correct the shapes", complaint));
}

}  // namespace shardwright::rules
