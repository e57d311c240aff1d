#include <algorithm>
#include <numeric>

#include "model/ops/operator_rules.h"
#include "model/ops/rule_parts.h"
#include "shardwright/error.h"

namespace shardwright::rules {
namespace {

// The operand for indices or updates that pair up with the elements of input 0, except along the
// axis. If they are shorter than input 0 in another dimension, that stays whole, since equal cuts
// of the two would not line up.
Rule::Operand paired_with_data(const Call& call, Rule& rule) {
  const std::size_t axis = call.axis(0);
  const Shape& data = call.shape(0);
  const Shape& indices = call.shape(1);
  expect_shapes(indices.size() == data.size(), "the indices and the data differ in dimensions");
  Rule::Operand operand = rule.inputs[0];
  for (std::size_t i = 0; i < data.size(); ++i) {
    if (i != axis && indices[i] == data[i]) continue;
    rule.forbid_splitting(operand[i]);
    operand[i] = i == axis ? rule.splittable(indices[i]) : rule.whole(indices[i]);
  }
  return operand;
}

}  // namespace

// With the table's rows split, a device writes zeros for the rows that it lacks: a partial sum.
Rule gather(const Call& call) {
  const std::size_t axis = call.axis(0);
  Rule rule;
  rule.inputs = {rule.splittable(call.shape(0)), rule.splittable(call.shape(1))};
  if (!call.input(0).type.is_float) rule.forbid_splitting(rule.inputs[0][axis]);
  Rule::Operand& output = rule.outputs.emplace_back(rule.inputs[0]);
  output.insert(output.erase(output.begin() + offset(axis)), rule.inputs[1].begin(),
                rule.inputs[1].end());
  return rule;
}

Rule gather_nd(const Call& call) {
  const Shape& data = call.shape(0);
  const Shape& indices = call.shape(1);
  const std::size_t last = normalise_axis(-1, indices.size());
  const std::size_t batch = normalise_axis(call.integer("batch_dims", 0), indices.size());
  const std::size_t indexed_end = batch + static_cast<std::size_t>(indices[last]);
  if (indexed_end > data.size() ||
      !std::equal(indices.begin(), indices.begin() + offset(batch), data.begin())) {
    throw InputError("mismatched shapes: the indices do not suit the data; correct the shapes");
  }
  Rule rule;
  const Rule::Operand positions = rule.splittable(indices);
  rule.forbid_splitting(positions[last]);
  Rule::Operand table(positions.begin(), positions.begin() + offset(batch));
  Rule::Operand output(positions.begin(), positions.end() - 1);
  for (std::size_t i = batch; i < data.size(); ++i) {
    table.push_back(i < indexed_end ? rule.whole(data[i]) : rule.splittable(data[i]));
    if (i >= indexed_end) output.push_back(table.back());
  }
  rule.inputs = {table, positions};
  rule.outputs = {output};
  return rule;
}

Rule gather_elements(const Call& call) {
  Rule rule = like_first_input(call);
  rule.outputs = {paired_with_data(call, rule)};
  rule.inputs.push_back(rule.outputs[0]);
  return rule;
}

Rule scatter_elements(const Call& call) {
  expect_shapes(call.shape(1) == call.shape(2), "the indices and the updates differ");
  call.text("reduction", "");  // It bears on no layout.
  Rule rule = like_first_input(call);
  const Rule::Operand updates = paired_with_data(call, rule);
  rule.forbid_splitting(updates[call.axis(0)]);
  rule.inputs.resize(3, updates);
  return rule;
}

// Any update may go to any of the indexed positions, so only the dimensions after those are split.
Rule scatter_nd(const Call& call) {
  call.text("reduction", "");  // It bears on no layout.
  const Shape& indices = call.shape(1);
  expect_shapes(!indices.empty() && indices.back() <= std::ssize(call.shape(0)),
                "the indices do not suit the data");
  Integers indexed(indices.back());
  std::iota(indexed.begin(), indexed.end(), 0);
  Rule rule = along_axes(call, indexed);
  rule.inputs.push_back(rule.whole(indices));
  Rule::Operand updates(rule.inputs[1].begin(), rule.inputs[1].end() - 1);
  updates.insert(updates.end(), rule.inputs[0].begin() + indices.back(), rule.inputs[0].end());
  expect_shapes(rule.shape_of(updates) == call.shape(2), "the updates do not suit the indices");
  rule.inputs.push_back(std::move(updates));
  return rule;
}

// Writes an update into a cache along one axis, at a position for each sample.
Rule cache_update(const Call& call) {
  const std::size_t axis = call.axis(-2);
  expect_shapes(call.shape(1).size() == call.shape(0).size(), "the update does not suit the cache");
  Rule rule = along_axes(call, {offset(axis)});
  Rule::Operand update = rule.inputs[0];
  update[axis] = rule.whole(call.shape(1)[axis]);
  expect_shapes(rule.shape_of(update) == call.shape(1), "the update does not suit the cache");
  rule.inputs.push_back(update);
  broadcast_other_inputs(call, {update[0]}, rule);
  return rule;
}

Rule one_hot(const Call& call) {
  const std::size_t axis = normalise_axis(call.integer("axis", -1), call.shape(0).size() + 1);
  Rule rule = like_first_input(call);
  const Rule::Dimension classes = rule.whole(call.single("depth", 1));
  rule.outputs[0].insert(rule.outputs[0].begin() + offset(axis), classes);
  return rule;
}

}  // namespace shardwright::rules
