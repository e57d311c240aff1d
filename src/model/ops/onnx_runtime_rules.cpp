// The operators of ONNX Runtime's domain, com.microsoft, that have no like in ONNX itself. A form
// that these rules do not cover throws UnknownValues, so that it runs whole if its shapes are
// declared.
#include <fmt/format.h>

#include "model/ops/operator_rules.h"
#include "model/ops/rule_parts.h"
#include "model/ops/score_band.h"
#include "shardwright/error.h"

namespace shardwright::rules {
namespace {

void expect_form(bool is_covered, std::string_view form) {
  if (is_covered) return;
  throw UnknownValues(fmt::format("there is no rule for {}; export standard operators", form));
}

// One head's share of `size`, which the attribute's number of heads must divide.
std::int64_t head_width(std::int64_t size, std::int64_t heads, std::string_view attribute) {
  expect_shapes(heads > 0 && size % heads == 0,
                fmt::format("'{}' must divide the width of its input", attribute));
  return size / heads;
}

// A product of input 0 with a packed matrix of the attributes' sizes, less that matrix.
Rule product_with_packed(const Call& call, Rule rule, const Rule::Dimension& summed,
                         std::int64_t columns) {
  const Shape& shape = call.shape(0);
  expect_shapes(!shape.empty() && shape.back() == rule.size_of(summed) && columns > 0,
                "'K' and 'N' do not suit the data");
  Rule::Operand rows = rule.splittable(Shape(shape.begin(), shape.end() - 1));
  rule.outputs = {rows};
  rule.outputs[0].push_back(rule.splittable(columns));
  rows.push_back(summed);
  rule.inputs = {rows};
  rule.products = {{loops_over(rule.inputs[0], rule.outputs[0]), {0, 1}}};
  return rule;
}

// The operand for an input that has as many numbers for each column, in one dimension or in more.
Rule::Operand by_column(const Call& call, std::size_t input, const Rule::Operand& dimensions,
                        Rule& rule) {
  if (!call.has_input(input) || call.shape(input).size() != 1) {
    return leading(call, input, dimensions, rule);
  }
  const std::int64_t size = call.shape(input)[0];
  const std::int64_t columns = rule.size_of(dimensions[0]);
  if (size % columns == 0) return {joined(rule, {dimensions[0], rule.whole(size / columns)})};
  rule.forbid_splitting(dimensions[0]);
  return {rule.whole(size)};
}

// The loops of attention. Only the batch and the key heads are split, since it returns its cache.
struct AttentionLoops {
  Rule::Dimension batch, queries, key_heads, group, width, value_width;

  Rule::Operand merged(const Rule& rule, const Rule::Dimension& head) const {
    return {batch, queries, joined(rule, {key_heads, group, head})};
  }
  Rule::Operand cache(Rule& rule, std::int64_t length, const Rule::Dimension& head) const {
    return {batch, key_heads, rule.whole(length), head};
  }
  // `window` counts the query's own position, and is negative if there is none.
  void add_products(Rule& rule, std::int64_t key_count, bool is_causal, std::int64_t window) const {
    ScoreBand band{static_cast<double>(rule.size_of(queries)), static_cast<double>(key_count)};
    if (is_causal) band.narrow(band.earlier_keys(), window - 1, 0);
    const double share = band.pair_count() / std::max(band.queries * band.keys, 1.0);
    const Rule::Operand scores{batch, key_heads, group, queries, rule.whole(key_count)};
    for (const Rule::Dimension& head : {width, value_width}) {
      rule.products.push_back({.loops = loops_over(scores, {head}), .share = share});
    }
  }
  Rule::Operand scores(Rule& rule, std::int64_t key_count) const {
    return {batch, joined(rule, {key_heads, group}), queries, rule.whole(key_count)};
  }
};

AttentionLoops loops_of_attention(const Call& call, std::int64_t key_heads, std::int64_t width,
                                  std::int64_t value_width, Rule& rule) {
  const std::int64_t group = head_width(call.integer("num_heads", 0), key_heads, "kv_num_heads");
  return {rule.splittable(call.shape(0)[0]),
          rule.whole(call.shape(0)[1]),
          rule.splittable(key_heads),
          rule.whole(group),
          rule.whole(width),
          rule.whole(value_width)};
}

// Keys or values, as [batch, sequence, heads * width] or with the heads apart.
Rule::Operand keys_operand(const Call& call, std::size_t input, const AttentionLoops& loops,
                           const Rule::Dimension& head, Rule& rule) {
  if (!call.has_input(input)) return {};
  const Shape& shape = call.shape(input);
  expect_form(shape.size() == 3 || shape.size() == 4, "packed keys and values");
  Rule::Operand operand = shape.size() == 4 ? loops.cache(rule, shape[2], head)
                                            : Rule::Operand{loops.batch, rule.whole(shape[1]),
                                                            joined(rule, {loops.key_heads, head})};
  expect_form(rule.shape_of(operand) == shape, "keys or values of this shape");
  return operand;
}

std::int64_t sequence_length(const Call& call, std::size_t input) {
  const bool has_one = call.has_input(input) && call.shape(input).size() > 1;
  return has_one ? call.shape(input).end()[-2] : 0;
}

}  // namespace

// MatMulNBits. The weights are [columns, blocks, a block's data]. The further inputs are scales,
// zero points, each row's block, and a bias.
Rule block_quantised_matmul(const Call& call) {
  const std::int64_t rows = call.integer("K", 0);
  const std::int64_t block = call.integer("block_size", 0);
  expect_shapes(rows > 0 && block > 0, "'K' and 'block_size' must be given");
  Rule rule;
  const bool has_equal_blocks = rows % block == 0 && !call.has_input(4);
  const Rule::Dimension blocks = rule.splittable(has_equal_blocks ? rows / block : 1);
  const Rule::Dimension summed =
      joined(rule, {blocks, rule.whole(has_equal_blocks ? block : rows)});
  rule = product_with_packed(call, std::move(rule), summed, call.integer("N", 0));
  const Rule::Operand matrix{rule.outputs[0].back(), blocks};
  expect_form(call.shape(1).size() == 3 && call.shape(1)[0] == rule.size_of(matrix[0]) &&
                  call.shape(1)[1] == (rows - 1) / block + 1,
              "weights that are not in blocks");
  for (std::size_t i = 1; i < 4; ++i) rule.inputs.push_back(by_column(call, i, matrix, rule));
  rule.inputs.push_back(leading(call, 4, {}, rule));
  rule.inputs.push_back(by_column(call, 5, matrix, rule));
  return rule;
}

// MatMulBnb4. The weights and their scales have one dimension each, and run column by column.
Rule flat_quantised_matmul(const Call& call) {
  expect_form(call.integer("transB", 1) != 0, "weights that run row by row");
  const std::int64_t rows = call.integer("K", 0);
  Rule rule;
  const Rule::Dimension summed = rule.whole(rows);
  rule = product_with_packed(call, std::move(rule), summed, call.integer("N", 0));
  const Rule::Dimension columns = rule.outputs[0].back();
  if (rows % std::max<std::int64_t>(call.integer("block_size", 0), 1) != 0) {
    rule.forbid_splitting(columns);
  }
  for (std::size_t i = 1; i < 3; ++i) rule.inputs.push_back(by_column(call, i, {columns}, rule));
  return rule;
}

// The further inputs are scales and zero points, for each block along one axis of the table.
Rule block_quantised_gather(const Call& call) {
  expect_form(call.input(0).type.bits <= call.integer("bits", 4) || call.input(0).type != kUint8,
              "a packed table that is not an initializer of this operator alone");
  const std::size_t rank = call.shape(0).size();
  const std::size_t axis = normalise_axis(call.integer("gather_axis", 0), rank);
  const std::size_t blocked = normalise_axis(call.integer("quantize_axis", 1), rank);
  Rule rule;
  const Rule::Operand table = rule.splittable(call.shape(0));
  const Rule::Operand indices = rule.splittable(call.shape(1));
  rule.forbid_splitting(table[blocked]);
  rule.inputs = {table, indices, leading(call, 2, table, rule), leading(call, 3, table, rule)};
  Rule::Operand& output = rule.outputs.emplace_back(table);
  output.insert(output.erase(output.begin() + offset(axis)), indices.begin(), indices.end());
  return rule;
}

// The inputs are the tokens, their scores for the experts, and then what is stacked by expert. A
// device that has some of the experts runs those, which leaves a partial sum.
Rule mixture_of_experts(const Call& call, std::span<const std::size_t> weight_inputs) {
  const Shape& scores = call.shape(1);
  Rule rule = along_axes(call, {-1});
  const Rule::Operand data = rule.inputs[0];
  const Rule::Dimension tokens =
      factors_of(std::array{Rule::Operand(data.begin(), data.end() - 1)});
  expect_shapes(scores.size() == 2 && scores[0] == rule.size_of(tokens) && scores[1] > 0,
                "the scores do not suit the tokens");
  const Rule::Dimension experts = rule.splittable(scores[1]);
  rule.inputs.push_back({tokens, rule.whole(scores[1])});
  for (std::size_t i = 2; i < call.inputs.size(); ++i) {
    constexpr std::size_t kWeightsOfScores = 14;
    rule.inputs.push_back(leading(call, i, {i == kWeightsOfScores ? tokens : experts}, rule));
  }
  const double share = static_cast<double>(call.integer("k", 1)) / static_cast<double>(scores[1]);
  for (const std::size_t input : weight_inputs) {
    if (!call.has_input(input)) continue;
    const Tensor& weights = call.input(input);
    expect_form(weights.type != kUint8 || call.integer("expert_weight_bits", 4) == 8,
                "packed weights that are not initializers of this operator alone");
    rule.products.push_back({.loops = loops_over({tokens}, rule.inputs[input]), .share = share});
  }
  return rule;
}

// The inputs after the keys and values are their past, each sample's length, the longest of those,
// a rotary table in two halves, positions, a bias, and sinks. A device cannot take some heads out
// of packed queries, keys and values.
Rule grouped_query_attention(const Call& call) {
  expect_shapes(call.shape(0).size() == 3, "the queries need three dimensions");
  const std::int64_t key_heads = call.integer("kv_num_heads", 0);
  const bool is_packed = !call.has_input(1);
  expect_shapes(key_heads > 0 && key_heads <= call.shape(0)[2], "'kv_num_heads' must be given");
  const std::int64_t width = head_width(
      call.shape(0)[2],
      std::min(call.integer("num_heads", 0), kMostElements) + (is_packed ? 2 * key_heads : 0),
      "num_heads");
  Rule rule;
  const AttentionLoops loops = loops_of_attention(call, key_heads, width, width, rule);
  if (is_packed) rule.forbid_splitting(loops.key_heads);
  rule.inputs = {leading(call, 0, loops.merged(rule, loops.width), rule)};
  for (std::size_t i = 1; i < 5; ++i) {
    rule.inputs.push_back(keys_operand(call, i, loops, loops.width, rule));
  }
  const std::int64_t past = sequence_length(call, 3);
  const bool knows_total = call.has_input(6) && call.input(6).values;
  const std::int64_t total =
      knows_total ? call.single("", 6) : past + sequence_length(call, is_packed ? 0 : 1);
  const Rule::Operand scores = loops.scores(rule, element_count(Shape{total}));
  const std::vector<Rule::Operand> others{{loops.batch},          {},         {}, {}, {loops.batch},
                                          {scores[0], scores[1]}, {scores[1]}};
  for (const Rule::Operand& first : others) {
    rule.inputs.push_back(leading(call, rule.inputs.size(), first, rule));
  }
  // The cache may be a buffer that is longer than what it holds.
  const Rule::Operand cache = loops.cache(rule, std::max(total, past), loops.width);
  rule.outputs = {loops.merged(rule, loops.value_width), cache, cache, scores};
  loops.add_products(rule, total, call.integer("causal", 1) != 0,
                     call.integer("local_window_size", -1));
  return rule;
}

// The inputs after the values are a bias for all three, a mask, a bias for the scores, and the past
// keys and values.
Rule multi_head_attention(const Call& call) {
  expect_form(call.shape(0).size() == 3 && call.has_input(2) && call.shape(2).size() > 2,
              "packed queries, keys or values");
  expect_form(!call.has_input(8), "a cache that is shared with the result");
  const std::int64_t heads = call.integer("num_heads", 0);
  const std::int64_t width = head_width(call.shape(0)[2], heads, "num_heads");
  const Shape& values = call.shape(2);
  Rule rule;
  const AttentionLoops loops = loops_of_attention(
      call, heads, width, values.size() == 4 ? values[3] : values[2] / heads, rule);
  const std::int64_t total = sequence_length(call, 1) + sequence_length(call, 6);
  const Rule::Operand scores = loops.scores(rule, total);
  rule.inputs = {loops.merged(rule, loops.width),
                 keys_operand(call, 1, loops, loops.width, rule),
                 keys_operand(call, 2, loops, loops.value_width, rule),
                 leading(call, 3, {}, rule),
                 leading(call, 4, {loops.batch}, rule),
                 leading(call, 5, {scores[0], scores[1]}, rule),
                 keys_operand(call, 6, loops, loops.width, rule),
                 keys_operand(call, 7, loops, loops.value_width, rule)};
  rule.outputs = {loops.merged(rule, loops.value_width), loops.cache(rule, total, loops.width),
                  loops.cache(rule, total, loops.value_width), scores};
  loops.add_products(rule, total, call.integer("unidirectional", 0) != 0, -1);
  return rule;
}

// Attention that first projects its input to queries, keys and values, by one matrix. Its cache has
// the keys and the values as the first dimension. Only the batch is split.
Rule projecting_attention(const Call& call, std::size_t mask_input, std::size_t past_input) {
  expect_form(call.integer("past_present_share_buffer", 0) == 0,
              "a cache that is shared with the result");
  expect_shapes(call.shape(0).size() == 3 && call.shape(1).size() == 2 &&
                    call.shape(0)[2] == call.shape(1)[0],
                "the weights do not suit the data");
  const Integers sizes =
      call.find_list("qkv_hidden_sizes", SIZE_MAX).value_or(Integers(3, call.shape(1)[1] / 3));
  expect_shapes(sizes.size() == 3 && element_count(sizes) > 0,
                "'qkv_hidden_sizes' must be three sizes");
  const std::int64_t heads = call.integer("num_heads", 0);
  Rule rule;
  const AttentionLoops loops =
      loops_of_attention(call, heads, head_width(sizes[0], heads, "num_heads"),
                         head_width(sizes[2], heads, "num_heads"), rule);
  rule.forbid_splitting(loops.key_heads);
  const Rule::Operand weights = rule.whole(call.shape(1));
  rule.inputs = {{loops.batch, loops.queries, weights[0]}, weights};
  for (std::size_t i = 2; i < call.inputs.size(); ++i) {
    Rule::Operand first;
    if (i == mask_input || i == past_input + 1) first = {loops.batch};
    if (i == past_input) first = {{}, loops.batch};
    rule.inputs.push_back(leading(call, i, first, rule));
  }
  const std::int64_t total = sequence_length(call, 0) + sequence_length(call, past_input);
  Rule::Operand cache = loops.cache(rule, total, loops.width);
  cache.insert(cache.begin(), rule.whole(2));
  rule.outputs = {loops.merged(rule, loops.value_width), cache};
  rule.products = {{loops_over(rule.inputs[0], weights), {0, 1}}};
  loops.add_products(rule, total, call.integer("unidirectional", 0) != 0, -1);
  return rule;
}

// The further inputs are positions, and a rotary table in two halves. A single position is that of
// the first token.
Rule rotation_by_positions(const Call& call) {
  const Shape& shape = call.shape(0);
  expect_shapes((shape.size() == 3 || shape.size() == 4) && call.shape(2).size() == 2,
                "it needs data of three or four dimensions, and tables of two");
  Rule rule = along_axes(call, {-1});
  const std::int64_t heads = call.integer("num_heads", 0);
  const std::int64_t width = heads > 0 ? shape.back() / heads : 2 * call.shape(2)[1];
  if (shape.size() == 3 && width > 0 && shape[2] % width == 0) {
    rule.inputs[0][2] = joined(rule, {rule.splittable(shape[2] / width), rule.whole(width)});
    rule.outputs = rule.inputs;
  }
  const Rule::Operand tokens{rule.inputs[0][0], rule.inputs[0].end()[-2]};
  if (call.shape(1).size() != 2) rule.forbid_splitting(tokens[1]);
  rule.inputs.push_back(leading(call, 1, tokens, rule));
  return rule;
}

// It normalises the sum of three embeddings. The inputs are tokens and their segments, the three
// tables, the norm's weights, a mask and positions. The further outputs are each sample's length
// and the sum.
Rule embedding_layer_norm(const Call& call) {
  Rule rule = rule_from_signature("bS,VH->bSH,b,bSH", call.with_inputs({0, 2}).shapes(2));
  const Rule::Operand tokens = rule.inputs[0];
  rule.inputs.pop_back();
  for (std::size_t i = 1; i < call.inputs.size(); ++i) {
    const bool is_by_token = i == 1 || i > 6;
    rule.inputs.push_back(leading(call, i, is_by_token ? tokens : Rule::Operand(), rule));
  }
  return rule;
}

// It normalises the sum of its first two inputs, which is its fourth output.
Rule residual_layer_norm(const Call& call) {
  Rule rule = layer_norm(call);
  rule.outputs.push_back(Rule::Operand(rule.outputs[0]));
  return rule;
}

}  // namespace shardwright::rules
