#include <utility>

#include "model/ops/operator_rules.h"
#include "model/ops/rule_parts.h"

namespace shardwright::rules {
namespace {

// Normalises over all dimensions from `first_axis` on. The optional outputs are the mean and the
// inverse of the standard deviation.
Rule normalise_from(const Call& call, std::size_t first_axis) {
  Rule rule = like_first_input(call);
  Rule::Operand statistics = rule.inputs[0];
  for (std::size_t i = first_axis; i < statistics.size(); ++i) {
    rule.forbid_splitting(std::exchange(statistics[i], {}));
  }
  broadcast_other_inputs(call, rule.outputs[0], rule);
  rule.outputs.resize(3, statistics);
  return rule;
}

}  // namespace

// Before opset 13, a softmax spanned every dimension from its axis on, as a layer norm does.
Rule softmax(const Call& call) {
  if (call.integer("opset", 13) < 13) return layer_norm(call);
  return along_axes(call, call.find_list("axis", 1).value_or(Integers{-1}));
}

Rule l2_normalise(const Call& call) {
  return along_axes(call, call.find_list("axis", 1).value_or(Integers{0}));
}

Rule lp_normalise(const Call& call) { return along_axes(call, {call.integer("axis", -1)}); }

Rule mean_variance_norm(const Call& call) {
  return along_axes(call, call.find_list("axes", 1).value_or(Integers{0, 2, 3}));
}

Rule local_response_norm(const Call& call) { return along_axes(call, {1}); }

Rule layer_norm(const Call& call) { return normalise_from(call, call.axis(-1)); }

Rule mindspore_layer_norm(const Call& call) {
  const std::int64_t axis = call.integer("begin_norm_axis", call.integer("axis", 1));
  return normalise_from(call, normalise_axis(axis, call.shape(0).size()));
}

// In training mode the further outputs are statistics of each channel, which devices that split the
// batch must combine.
Rule batch_norm(const Call& call) {
  Rule rule = per_channel(call);
  rule.outputs.resize(5, {rule.inputs[0][1]});
  return rule;
}

Rule instance_norm(const Call& call) {
  Rule rule = per_channel(call);
  for (std::size_t i = kFirstSpatial; i < call.shape(0).size(); ++i) {
    rule.forbid_splitting(rule.inputs[0][i]);
  }
  return rule;
}

// Before version 21 of ONNX, the scale and the bias had one value for each group.
Rule group_norm(const Call& call) {
  const Shape& shape = call.shape(0);
  const std::int64_t group_count = call.integer("num_groups", 0);
  expect_shapes(shape.size() >= 2 && group_count > 0 && shape[1] % group_count == 0,
                "'num_groups' must divide the channels");
  Rule rule;
  const Rule::Dimension batch = rule.splittable(shape[0]);
  const Rule::Dimension groups = rule.splittable(group_count);
  const Rule::Dimension channels = joined(rule, {groups, rule.whole(shape[1] / group_count)});
  rule.inputs = {with_whole_sizes(rule, {batch, channels}, {shape.begin() + 2, shape.end()})};
  rule.outputs = rule.inputs;
  broadcast_other_inputs(call, {call.shape(1) == Shape{group_count} ? groups : channels}, rule);
  return rule;
}

}  // namespace shardwright::rules
