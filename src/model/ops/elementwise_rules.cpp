#include <fmt/format.h>

#include "model/ops/operator_rules.h"
#include "model/ops/rule_parts.h"
#include "shardwright/error.h"

namespace shardwright::rules {
namespace {

// Each block along the axis has a scale of its own.
Rule quantise_in_blocks(const Call& call, std::int64_t block_size) {
  const std::size_t axis = call.axis(1);
  const std::int64_t size = call.shape(0)[axis];
  Shape blocks = call.shape(0);
  blocks[axis] = size / block_size + (size % block_size == 0 ? 0 : 1);
  Rule rule;
  const Rule::Operand scales = rule.splittable(blocks);
  rule.inputs = {scales};
  if (size % block_size == 0) {
    rule.inputs[0][axis] = joined(rule, {scales[axis], rule.whole(block_size)});
  } else {
    rule.forbid_splitting(scales[axis]);
    rule.inputs[0][axis] = rule.whole(size);
  }
  rule.outputs = rule.inputs;
  broadcast_other_inputs(call, scales, rule);
  return rule;
}

}  // namespace

Rule elementwise(const Call& call, std::size_t fewest_inputs, std::size_t most_inputs) {
  for (std::size_t i = 0; i < fewest_inputs; ++i) call.input(i);
  if (call.inputs.size() > most_inputs) {
    throw InputError(fmt::format("it takes at most {} inputs; correct the graph", most_inputs));
  }
  std::vector<Shape> shapes{call.shape(0)};
  for (const Tensor* input : call.inputs) {
    if (input != nullptr) shapes.push_back(input->shape);
  }
  Rule rule;
  rule.outputs = {rule.splittable(broadcast_shape(shapes))};
  broadcast_other_inputs(call, rule.outputs[0], rule);
  return rule;
}

Rule cast_like(const Call& call) {
  call.input(1);
  return like_first_input(call);
}

// The second output is the mask.
Rule dropout(const Call& call) {
  Rule rule = elementwise(call, 1, 3);
  rule.outputs.push_back(Rule::Operand(rule.outputs[0]));
  return rule;
}

// Dimension 1 holds the channels, and every other input has one value for each, or one for all.
Rule per_channel(const Call& call) {
  Rule rule = like_first_input(call);
  broadcast_other_inputs(call, {rule.inputs[0][normalise_axis(1, call.shape(0).size())]}, rule);
  return rule;
}

// The scale and the zero point are one number, one for each index of the axis, or one per block.
Rule quantisation(const Call& call) {
  const std::int64_t block_size = call.integer("block_size", 0);
  if (block_size > 0) return quantise_in_blocks(call, block_size);
  const std::int64_t axis = call.integer("axis", 1);
  Rule rule = like_first_input(call);
  if (element_count(call.shape(1)) == 1) return rule;
  broadcast_other_inputs(call, {rule.inputs[0][normalise_axis(axis, call.shape(0).size())]}, rule);
  return rule;
}

// The further outputs, a scale and a zero point, follow from the least and the largest element.
Rule dynamic_quantisation(const Call& call) {
  Rule rule = like_first_input(call);
  rule.outputs.resize(3);
  return rule;
}

}  // namespace shardwright::rules
