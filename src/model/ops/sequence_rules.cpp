#include <fmt/format.h>

#include "model/ops/operator_rules.h"
#include "model/ops/operator_types.h"
#include "model/ops/rule_parts.h"
#include "shardwright/error.h"

namespace shardwright::rules {
namespace {

// An input's shape as [batch, heads, sequence, width], if it is given as [batch, sequence, heads *
// width]. `attribute` holds the number of heads.
Shape with_heads_apart(const Call& call, std::size_t input, std::string_view attribute) {
  const Shape& shape = call.shape(input);
  const std::int64_t heads = call.integer(attribute, 0);
  if (call.shape(0).size() != 3) return shape;
  if (shape.size() != 3 || heads < 1 || shape[2] % heads != 0) {
    throw InputError(fmt::format(
        "with three dimensions, '{}' must divide the last one of input {}; correct the graph",
        attribute, input));
  }
  return {shape[0], heads, shape[1], shape[2] / heads};
}

void merge_heads(const Rule& rule, Rule::Operand& operand) {
  operand = {operand[0], operand[2], joined(rule, {operand[1], operand[3]})};
}

// A mask may end before the last keys, and then hides them.
Rule::Operand mask_operand(const Call& call, Rule::Operand scores, Rule& rule) {
  if (!call.has_input(3) || call.shape(3).empty()) return {};
  const std::int64_t length = call.shape(3).back();
  if (length < rule.size_of(scores[3])) scores[3] = rule.whole(length);
  return broadcast_operand(rule, scores, call.shape(3));
}

// The operand for keys or values, with another sequence length.
Rule::Operand cache_like(Rule::Operand operand, const Rule::Dimension& length) {
  operand[2] = length;
  return operand;
}

Rule::Operand exactly(const Call& call, std::size_t input, const Rule& rule,
                      Rule::Operand operand) {
  if (!call.has_input(input)) return {};
  const Shape expected = rule.shape_of(operand);
  expect_shapes(call.shape(input) == expected,
                fmt::format("input {} must be {}", input, to_string(expected)));
  return operand;
}

std::int64_t bin_count(std::int64_t length, bool is_one_sided) {
  return is_one_sided ? length / 2 + 1 : length;
}

}  // namespace

// A device that has some of the queries needs all keys and values, and each of their heads serves g
// query heads. The further inputs are a mask, past keys and values, each sample's length, sinks,
// and each query's chosen keys. The further outputs are all keys and values so far, and the scores.
Rule attention(const Call& call) {
  // Marks them as used: the time model reads them.
  for (const char* name : {"is_causal", "left_window_size", "right_window_size"})
    call.integer(name, 0);
  Rule rule = rule_from_signature("b(hg)qD,bhKD,bhKE->b(hg)qE",
                                  std::vector{with_heads_apart(call, 0, "q_num_heads"),
                                              with_heads_apart(call, 1, "kv_num_heads"),
                                              with_heads_apart(call, 2, "kv_num_heads")});
  const Rule::Operand keys = rule.inputs[1];
  const Rule::Operand values = rule.inputs[2];
  Rule::Operand scores = rule.inputs[0];
  scores[3] = keys[2];
  Rule::Dimension past;
  if (call.has_input(4) || call.has_input(5)) {
    expect_shapes(call.shape(4).size() == 4 && call.shape(5).size() == 4,
                  "past keys and values need four dimensions");
    past = rule.whole(call.shape(4)[2]);
    scores[3] = rule.whole(rule.size_of(past) + rule.size_of(keys[2]));
  }
  rule.inputs.push_back(mask_operand(call, scores, rule));
  rule.inputs.push_back(exactly(call, 4, rule, cache_like(keys, past)));
  rule.inputs.push_back(exactly(call, 5, rule, cache_like(values, past)));
  rule.inputs.push_back(exactly(call, 6, rule, {keys[0]}));
  rule.inputs.push_back(exactly(call, kSinksOfAttention, rule, {scores[1]}));
  if (call.has_input(kChosenKeysOfAttention)) {
    const Shape& chosen = call.shape(kChosenKeysOfAttention);
    const Rule::Dimension count = rule.whole(chosen.empty() ? 1 : chosen.back());
    rule.inputs.push_back(
        exactly(call, kChosenKeysOfAttention, rule, {scores[0], scores[2], count}));
  }
  rule.outputs.insert(rule.outputs.end(),
                      {cache_like(keys, scores[3]), cache_like(values, scores[3]), scores});
  if (call.output_count > 1) {
    // The extra outputs forbid splitting the queries. Devices with the same keys would each return
    // a copy of them, and a rule would take those copies for partial sums.
    rule.forbid_splitting(scores[2]);
    rule.forbid_splitting({scores[1].begin() + std::ssize(keys[1]), scores[1].end()});
  }
  if (call.shape(0).size() == 3) {
    for (std::size_t i = 0; i < 3; ++i) merge_heads(rule, rule.inputs[i]);
    merge_heads(rule, rule.outputs[0]);
  }
  return rule;
}

// A key's score sums over the heads before the best are chosen, so the heads stay whole.
Rule top_keys(const Call& call) {
  Rule rule = rule_from_signature("bHqD,bOKD,bqH->bq", call.shapes(3));
  const std::int64_t count = call.integer("k", 0);
  expect_shapes(call.shape(1)[1] == 1 && count > 0 && count <= call.shape(1)[2],
                "the keys must have one head, and 'k' must be from 1 to their number");
  const auto keys = static_cast<double>(call.shape(1)[2]);
  rule.products = {{loops_over(rule.inputs[0], rule.inputs[1]), {0, 1}, (keys + 1) / (2 * keys)}};
  rule.outputs[0].push_back(rule.whole(count));
  return rule;
}

// Each token needs the state that the one before left, so the sequence stays whole. The state's
// columns, one for each element of a value, never meet.
Rule linear_scan(const Call& call) {
  Rule rule = rule_from_signature("bSgN,bSgN,bS(gh)p->bS(gh)p", call.shapes(3));
  const Rule::Operand values = rule.inputs[2];
  const bool corrects = call.integer("delta_rule", 0) != 0;
  rule.products.assign(corrects ? 3 : 2, {loops_over(rule.inputs[1], values)});
  for (std::size_t i = 3; i < call.inputs.size(); ++i) {
    Rule::Operand operand{values[2]};
    if (call.shape(i).size() == 2) operand.push_back(rule.inputs[1][3]);
    if (call.shape(i).size() == 3) operand = {values[0], values[1], values[2]};
    rule.inputs.push_back(exactly(call, i, rule, operand));
  }
  return rule;
}

// ONNX's form of the above. Heads are merged with their widths, and a key head serves several query
// heads or several value heads. The further inputs are the first state, decays and rates. The
// further outputs are the last state and all states.
Rule linear_attention(const Call& call) {
  const bool repeats_keys = call.integer("v_num_heads", 0) > 0;
  expect_shapes(call.shape(0).size() == 3, "the queries need three dimensions");
  Rule rule = rule_from_signature(
      "b(hG)SN,bhSN,b(hR)SP->b(hGR)SP,b(hR)NP,bS(hR)NP",
      std::vector{with_heads_apart(call, 0, "q_num_heads"),
                  with_heads_apart(call, 1, "kv_num_heads"),
                  with_heads_apart(call, 2, repeats_keys ? "v_num_heads" : "kv_num_heads")});
  const bool corrects = call.text("update_rule", "gated_delta").ends_with("delta");
  rule.products.assign(corrects ? 2 : 1, {loops_over(rule.inputs[1], rule.inputs[2])});
  rule.products.push_back({loops_over(rule.inputs[0], rule.outputs[0])});
  const Rule::Operand values = rule.inputs[2];
  for (Rule::Operand& input : rule.inputs) merge_heads(rule, input);
  merge_heads(rule, rule.outputs[0]);
  rule.inputs.push_back(exactly(call, 3, rule, rule.outputs[1]));
  for (std::size_t i = 4; i < call.inputs.size(); ++i) {
    const std::int64_t gates =
        call.has_input(i) && !call.shape(i).empty() ? call.shape(i).back() : 0;
    const Rule::Dimension per_head =
        gates > rule.size_of(values[1]) ? rule.outputs[1][2] : Rule::Dimension();
    rule.inputs.push_back(
        leading(call, i, {values[0], values[2], joined(rule, {values[1], per_head})}, rule));
  }
  return rule;
}

Rule rotary_embedding(const Call& call) {
  // Marks it as used. It acts within a head, which is whole.
  call.integer("rotary_embedding_dim", 0);
  Rule rule =
      rule_from_signature("bhsD->bhsD", std::vector<Shape>{with_heads_apart(call, 0, "num_heads")});
  const Rule::Operand& x = rule.outputs[0];
  if (call.has_input(3)) {
    rule.inputs.push_back(rule.whole(call.shape(1)));
    rule.inputs.push_back(rule.whole(call.shape(2)));
    broadcast_other_inputs(call, {x[0], x[2]}, rule);
  } else {
    const std::size_t last = normalise_axis(-1, call.shape(1).size());
    broadcast_other_inputs(call, {x[0], x[2], rule.whole(call.shape(1)[last])}, rule);
  }
  if (call.shape(0).size() == 3) {
    merge_heads(rule, rule.inputs[0]);
    merge_heads(rule, rule.outputs[0]);
  }
  return rule;
}

// Each step needs the whole state of the one before, so only the batch is split. The inputs are the
// data, two weights, biases, lengths and first states; the outputs are all states and the last.
Rule recurrence(const Call& call, std::int64_t gate_count, bool has_gates_last) {
  const bool is_batch_first = call.integer("layout", 0) != 0;
  Rule rule = rule_from_signature(
      fmt::format("{},{}->{}", is_batch_first ? "bTI" : "TbI",
                  has_gates_last ? "DIG,DHG" : "DGI,DGH", is_batch_first ? "bTDH,bDH" : "TDbH,DbH"),
      call.shapes(3));
  const std::int64_t width = call.shape(2)[has_gates_last ? 1 : 2];
  const bool is_two_way =
      call.word("direction", {"forward", "reverse", "bidirectional"}) == "bidirectional";
  expect_shapes(call.integer("hidden_size", width) == width &&
                    call.shape(2)[has_gates_last ? 2 : 1] == gate_count * width &&
                    call.shape(2)[0] == (is_two_way ? 2 : 1),
                "the weights do not suit the hidden size and the direction");
  rule.products = {{loops_over(rule.inputs[0], rule.inputs[1]), {0, 1}},
                   {loops_over(rule.outputs[0], rule.inputs[2]), {Rule::Product::kInner, 2}}};
  rule.serial_steps = call.shape(0)[is_batch_first ? 1 : 0];
  const Rule::Operand state = rule.outputs[1];
  rule.inputs.push_back(call.has_input(3) ? rule.whole(call.shape(3)) : Rule::Operand());
  rule.inputs.push_back(exactly(call, 4, rule, {state[is_batch_first ? 0 : 1]}));
  rule.inputs.push_back(exactly(call, 5, rule, state));
  rule.inputs.push_back(exactly(call, 6, rule, state));
  rule.outputs.push_back(state);
  return rule;
}

Rule reverse_sequence(const Call& call) {
  Rule rule = along_axes(call, {call.integer("time_axis", 0)});
  const std::size_t batch = normalise_axis(call.integer("batch_axis", 1), call.shape(0).size());
  rule.inputs.push_back(exactly(call, 1, rule, {rule.inputs[0][batch]}));
  return rule;
}

// The last dimension holds a real number, or the two parts of a complex one.
Rule fourier_transform(const Call& call) {
  const Shape& shape = call.shape(0);
  const std::size_t axis = normalise_axis(call.single("axis", 2, -2), shape.size());
  expect_shapes(axis + 1 < shape.size(), "its axis is the one of the complex parts");
  const bool is_one_sided = call.integer("onesided", 0) != 0;
  const bool restores_reals = call.integer("inverse", 0) != 0 && is_one_sided;
  const std::int64_t length =
      call.single("dft_length", 1, restores_reals ? 2 * (shape[axis] - 1) : shape[axis]);
  Rule rule = like_first_input(call);
  resize_axis(rule, axis, bin_count(length, is_one_sided && !restores_reals));
  resize_axis(rule, shape.size() - 1, restores_reals ? 1 : 2);
  return rule;
}

Rule short_time_fourier_transform(const Call& call) {
  const Shape& signal = call.shape(0);
  const std::int64_t step = call.single("frame_step", 1);
  const std::int64_t length =
      call.has_input(2) ? element_count(call.shape(2)) : call.single("frame_length", 3);
  expect_shapes(signal.size() >= 2 && step > 0 && length > 0 && length <= signal[1],
                "the frames do not suit the signal");
  Rule rule;
  const Rule::Dimension batch = rule.splittable(signal[0]);
  rule.inputs = {with_whole_sizes(rule, {batch}, {signal.begin() + 1, signal.end()})};
  const std::int64_t bins = bin_count(length, call.integer("onesided", 1) != 0);
  rule.outputs = {with_whole_sizes(rule, {batch}, {(signal[1] - length) / step + 1, bins, 2})};
  return rule;
}

}  // namespace shardwright::rules
