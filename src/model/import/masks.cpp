#include "model/import/masks.h"

#include <algorithm>

namespace shardwright {
namespace {

using Value = std::optional<double>;
using Positions = Pattern::Positions;

// Early transformers add -10,000, which bfloat16 rounds to -9,984.
bool is_very_negative(Value value) { return value && *value <= -9984; }

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

// The value above the diagonal, if the values form a causal mask. Keys more than one place before
// the query are not checked, since a sliding window may hide them too.
Value value_above_diagonal(const Shape& shape, std::span<const double> values) {
  if (!is_square(shape) || !are_mask_values(values[0], values[1])) return std::nullopt;
  const std::int64_t side = shape.back();
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const std::int64_t key_after_query = i % side - i / side % side;
    if (key_after_query >= -1 && values[i] != values[key_after_query > 0 ? 1 : 0]) {
      return std::nullopt;
    }
  }
  return values[1];
}

std::optional<Positions> positions_in(const Shape& shape, std::span<const double> values) {
  const auto dimension = std::find(shape.rbegin(), shape.rend(), std::ssize(values));
  const auto is_no_step = [](double before, double after) { return after != before + 1; };
  if (values.size() < 2 || dimension == shape.rend() ||
      std::ranges::adjacent_find(values, is_no_step) != values.end()) {
    return std::nullopt;
  }
  return Positions{static_cast<std::size_t>(dimension - shape.rbegin()), values[0]};
}

Value product(Value a, Value b) {
  if (a == 0.0 || b == 0.0) return 0.0;
  return a && b ? Value(*a * *b) : std::nullopt;
}

// The sum of two elements. A very negative one stays so whatever is added, since scores and biases
// are too small to unhide a key.
Value total(Value a, Value b) {
  if (a && b) return *a + *b;
  if (is_very_negative(a)) return a;
  return is_very_negative(b) ? b : std::nullopt;
}

// One element of a Where. If both alternatives hide a key, the condition does not matter.
Value chosen(Value condition, Value if_true, Value if_false) {
  if (condition) return *condition != 0 ? if_true : if_false;
  const bool both_hide = is_very_negative(if_true) && is_very_negative(if_false);
  return both_hide || if_true == if_false ? if_true : std::nullopt;
}

// One element of an elementwise operator's result, from what is known of its inputs there.
Value evaluate(std::string_view type, const Call& call, const std::vector<Value>& in) {
  if (type == "Where") return chosen(in[0], in[1], in[2]);
  if (type == "And" || type == "Mul") return product(in[0], in[1]);
  if (type == "Add") return total(in[0], in[1]);
  if (type == "Min" && in.size() == 2) return is_very_negative(in[0]) ? in[0] : total({}, in[1]);
  if (!in[0]) return std::nullopt;
  if (type == "Not") return *in[0] == 0;
  if (type == "Neg") return -*in[0];
  if (type == "Cast" || type == "CastLike") {
    const bool to_bool =
        type == "Cast" ? call.integer("to", 0) == kBool.onnx_code : call.input(1).type == kBool;
    return to_bool && *in[0] != 0 ? 1 : *in[0];
  }
  if (in.size() != 2 || !in[1]) return std::nullopt;
  if (type == "Sub") return *in[0] - *in[1];
  if (type == "Equal") return *in[0] == *in[1];
  return type == "Max" ? Value(std::max(*in[0], *in[1])) : std::nullopt;
}

std::optional<Positions> shifted_positions(std::string_view type, const Call& call) {
  const Pattern& left = call.input(0).pattern;
  if (type == "Cast" && call.integer("to", 0) != kBool.onnx_code) return left.positions;
  if (type != "Add" && type != "Sub") return std::nullopt;
  const Pattern& right = call.input(1).pattern;
  const bool is_swapped = type == "Add" && right.positions;
  std::optional<Positions> positions = (is_swapped ? right : left).positions;
  const Value shift = (is_swapped ? left : right).everywhere;
  if (!positions || !shift) return std::nullopt;
  positions->first += type == "Add" ? *shift : -*shift;
  return positions;
}

Pattern of_elementwise(std::string_view type, const Call& call) {
  std::vector<Value> everywhere;
  std::vector<Value> above;
  bool has_triangle = false;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const Pattern pattern = call.has_input(i) ? call.input(i).pattern : Pattern();
    everywhere.push_back(pattern.everywhere);
    above.push_back(pattern.above_diagonal ? pattern.above_diagonal : pattern.everywhere);
    has_triangle = has_triangle || pattern.above_diagonal;
  }
  const Value uniform = evaluate(type, call, everywhere);
  return {uniform, has_triangle && !uniform ? evaluate(type, call, above) : std::nullopt,
          shifted_positions(type, call)};
}

// Comparing a row of key positions with a column of query positions makes a triangle, if the answer
// flips at the diagonal.
Pattern of_comparison(std::string_view type, const Call& call, const Shape& result) {
  const std::optional<Positions>& left = call.input(0).pattern.positions;
  const std::optional<Positions>& right = call.input(1).pattern.positions;
  if (!left || !right || !is_square(result) ||
      left->dimensions_after + right->dimensions_after != 1) {
    return {};
  }
  const auto answer = [&](double key_after_query) {
    const double difference = left->first - right->first +
                              (left->dimensions_after == 0 ? key_after_query : -key_after_query);
    if (difference == 0) return type.ends_with("OrEqual");
    return (difference < 0) == type.starts_with("Less");
  };
  if (answer(0) == answer(1)) return {};
  return {.above_diagonal = answer(1) ? 1.0 : 0.0};
}

// The pattern after an operator that only moves elements, as its rule says.
Pattern of_view(const Pattern& pattern, const Rule& rule) {
  const Rule::Operand& from = rule.inputs[0];
  const Rule::Operand& to = rule.outputs[0];
  Pattern result{pattern.everywhere};
  if (pattern.above_diagonal && to.size() >= 2 &&
      std::equal(from.end() - 2, from.end(), to.end() - 2)) {
    result.above_diagonal = pattern.above_diagonal;
  }
  if (!pattern.positions) return result;
  const Rule::Dimension& rising = from[from.size() - 1 - pattern.positions->dimensions_after];
  if (const auto moved = std::find(to.rbegin(), to.rend(), rising); moved != to.rend()) {
    result.positions = {static_cast<std::size_t>(moved - to.rbegin()), pattern.positions->first};
  }
  return result;
}

Pattern of_slice(const Call& call, const Shape& shape) {
  const Pattern& pattern = call.input(0).pattern;
  const std::vector<SliceRange> ranges = slice_ranges(call);
  Pattern result{pattern.everywhere};
  if (pattern.above_diagonal && is_square(shape)) {
    const SliceRange& queries = ranges[ranges.size() - 2];
    const SliceRange& keys = ranges.back();
    if (queries.start == keys.start && queries.step == 1 && keys.step == 1) {
      result.above_diagonal = pattern.above_diagonal;
    }
  }
  if (!pattern.positions) return result;
  const SliceRange& range = ranges[ranges.size() - 1 - pattern.positions->dimensions_after];
  if (range.step == 1 && range.count > 1) {
    result.positions = pattern.positions;
    result.positions->first += static_cast<double>(range.start);
  }
  return result;
}

Pattern of_triangle(const Call& call) {
  const Pattern& pattern = call.input(0).pattern;
  const Value offset = call.has_input(1) ? call.input(1).pattern.everywhere
                                         : static_cast<double>(call.integer("k", 0));
  const bool keeps_upper = call.integer("upper", 1) != 0;
  if (!is_square(call.shape(0))) return {};
  if (!keeps_upper) {
    return offset && *offset <= 0 ? Pattern{.above_diagonal = 0.0} : Pattern();
  }
  return offset == 1.0 && pattern.everywhere != 0.0 ? Pattern{.above_diagonal = pattern.everywhere}
                                                    : Pattern();
}

Pattern of_concat(const Call& call, const Shape& shape) {
  for (const Tensor* part : call.inputs) {
    // The other parts are empty.
    if (call.inputs.size() > 1 && part->shape == shape) return part->pattern;
  }
  Pattern result;
  if (call.axis(0) + 1 != shape.size()) return result;
  for (const Tensor* part : call.inputs) {
    if (part->shape.back() != 1) return {};
    std::optional<Positions>& positions = result.coordinates.emplace_back(part->pattern.positions);
    if (positions) --positions->dimensions_after;
  }
  return result;
}

// The pattern of a lookup such as position_ids[batch, index], where both the table and the index
// hold positions.
Pattern of_looked_up_positions(const Call& call) {
  const std::optional<Positions>& table = call.input(0).pattern.positions;
  const auto& coordinates = call.input(1).pattern.coordinates;
  if (!table || coordinates.size() != call.shape(0).size() || call.integer("batch_dims", 0) != 0) {
    return {};
  }
  const std::optional<Positions>& index =
      coordinates[coordinates.size() - 1 - table->dimensions_after];
  if (!index || index->first < 0) return {};
  return {.positions = Positions{index->dimensions_after, table->first + index->first}};
}

Pattern of_filling(const Call& call) {
  const Reals* real = call.attributes.find_reals("value");
  if (real != nullptr) return real->size() == 1 ? Pattern{real->front()} : Pattern();
  return {static_cast<double>(call.integer("value", 0))};
}

Pattern of_range(const Call& call, const Shape& shape) {
  const Value first = call.input(0).pattern.everywhere;
  if (!first || call.input(2).pattern.everywhere != 1.0 || shape[0] < 2) return {};
  return {.positions = Positions{0, *first}};
}

}  // namespace

bool is_square(const Shape& shape) {
  return shape.size() >= 2 && shape.back() > 1 && shape.back() == shape[shape.size() - 2];
}

bool are_mask_values(double shown, double hidden) {
  return shown == 0 ? hidden == 1 || is_very_negative(hidden) : shown == 1 && hidden == 0;
}

Pattern pattern_of_values(const Shape& shape, std::span<const double> values) {
  if (values.empty()) return {};
  if (std::ranges::count(values, values[0]) == std::ssize(values)) return {values[0]};
  return {std::nullopt, value_above_diagonal(shape, values), positions_in(shape, values)};
}

void note_pattern_of_values(Tensor& tensor) {
  if (!tensor.values && !tensor.reals) return;
  const Pattern found = pattern_of_values(
      tensor.shape,
      tensor.reals ? *tensor.reals : Reals(tensor.values->begin(), tensor.values->end()));
  if (found.everywhere || found.above_diagonal || found.positions) tensor.pattern = found;
}

Pattern pattern_of_result(std::string_view type_name, const Call& call, const Rule& rule) {
  if (is_among(type_name, {"Add", "And", "Cast", "CastLike", "Equal", "Max", "Min", "Mul", "Neg",
                           "Not", "Sub", "Where"})) {
    return of_elementwise(type_name, call);
  }
  if (is_among(type_name, {"Expand", "Flatten", "Identity", "Reshape", "Squeeze", "Tile",
                           "Transpose", "Unsqueeze"})) {
    return of_view(call.input(0).pattern, rule);
  }
  const Shape shape = rule.shape_of(rule.outputs[0]);
  if (is_among(type_name, {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"})) {
    return of_comparison(type_name, call, shape);
  }
  if (type_name == "Slice") return of_slice(call, shape);
  if (type_name == "Concat") return of_concat(call, shape);
  if (type_name == "GatherND") return of_looked_up_positions(call);
  if (type_name == "Trilu") return of_triangle(call);
  if (type_name == "ConstantOfShape") return of_filling(call);
  return type_name == "Range" ? of_range(call, shape) : Pattern();
}

// A boolean or integer mask may mean "hide" by either value. A real one is added to the scores, so
// it hides only if it is very negative.
bool hides_later_keys(const Tensor& tensor) {
  const Value& above = tensor.pattern.above_diagonal;
  return tensor.type.is_float ? is_very_negative(above) : above.has_value();
}

}  // namespace shardwright
