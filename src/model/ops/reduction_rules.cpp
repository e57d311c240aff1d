#include "model/ops/operator_rules.h"
#include "model/ops/rule_parts.h"
#include "shardwright/error.h"

namespace shardwright::rules {
namespace {

Rule without_axes(const Call& call, const std::vector<bool>& is_reduced, bool keeps) {
  Rule rule = like_first_input(call);
  Rule::Operand output;
  for (std::size_t i = 0; i < is_reduced.size(); ++i) {
    if (!is_reduced[i]) output.push_back(rule.inputs[0][i]);
    if (is_reduced[i] && keeps) output.emplace_back();
  }
  rule.outputs = {output};
  return rule;
}

Rule search_along_axis(const Call& call, bool keeps) {
  return without_axes(call, mark_axes({call.integer("axis", 0)}, call.shape(0).size()), keeps);
}

}  // namespace

std::vector<bool> reduced_axes(const Call& call) {
  const std::size_t rank = call.shape(0).size();
  const Integers mindspore_axes = call.find_list("axis", SIZE_MAX).value_or(Integers());
  const Integers axes = call.find_list("axes", 1).value_or(mindspore_axes);
  const bool none_means_all = call.integer("noop_with_empty_axes", 0) == 0;
  return axes.empty() ? std::vector<bool>(rank, none_means_all) : mark_axes(axes, rank);
}

// MindSpore's names are "axis" and "keep_dims", and it drops the dimensions by default.
Rule reduction(const Call& call) {
  call.integer("cross_batch", 0);  // Marks it as used: MindSpore's cost model reads it.
  const std::int64_t by_default = call.attributes.find("axis") != nullptr ? 0 : 1;
  const bool keeps = call.integer("keepdims", call.integer("keep_dims", by_default)) != 0;
  return without_axes(call, reduced_axes(call), keeps);
}

Rule top_k(const Call& call) {
  const std::size_t axis = call.axis(-1);
  const Integers count = call.list("k", 1);
  if (count.size() != 1 || count[0] < 0 || count[0] > call.shape(0)[axis]) {
    throw InputError("k must be one number, at most the size of its axis; correct the graph");
  }
  Rule rule = like_first_input(call);
  rule.forbid_splitting(rule.inputs[0][axis]);
  rule.outputs[0][axis] = rule.whole(count[0]);
  rule.outputs.push_back(Rule::Operand(rule.outputs[0]));
  return rule;
}

Rule index_of_extreme(const Call& call) {
  return search_along_axis(call, call.integer("keepdims", 1) != 0);
}

Rule extreme_with_index(const Call& call) {
  Rule rule = search_along_axis(call, call.integer("keep_dims", 0) != 0);
  rule.outputs.push_back(Rule::Operand(rule.outputs[0]));
  return rule;
}

Rule cumulative(const Call& call) { return along_axes(call, {call.single("axis", 1)}); }

// What happens to an element depends on its row and column.
Rule last_two_whole(const Call& call) { return along_axes(call, {-2, -1}); }

Rule determinant(const Call& call) { return rule_from_signature("*MM->*", call.shapes(1)); }

// With the classes split, devices combine three numbers for each row of logits: the largest, the
// sum of the exponentials, and the label's. They are priced as one partial sum.
Rule cross_entropy(const Call& call) {
  Rule rule = rule_from_signature("*c->*", call.shapes(1));
  rule.outputs[0].push_back(rule.whole(3));
  return rule;
}

// The second output, if it is named, is the gradient of the logits.
Rule cross_entropy_with_labels(const Call& call) {
  return rule_from_signature(call.output_count > 1 ? "bC,bC->b,bC" : "bC,bC->b", call.shapes(2));
}

// The inputs are scores [batch, classes, ...], labels [batch, ...] and a weight for each class. The
// second output is the logarithm of the probabilities.
Rule loss_of_class_indices(const Call& call) {
  Rule rule = along_axes(call, {1});
  Rule::Operand labels = rule.inputs[0];
  labels.erase(labels.begin() + 1);
  expect_shapes(rule.shape_of(labels) == call.shape(1), "the labels do not suit the scores");
  rule.inputs.push_back(labels);
  const bool is_reduced = call.word("reduction", {"mean", "sum", "none"}) != "none";
  rule.outputs.insert(rule.outputs.begin(), is_reduced ? Rule::Operand() : labels);
  return rule;
}

}  // namespace shardwright::rules
