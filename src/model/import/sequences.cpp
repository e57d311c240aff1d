#include "model/import/sequences.h"

#include <fmt/format.h>

#include <algorithm>

namespace shardwright::linking {
namespace {

const std::string& input_name(const Node& node, std::size_t index) {
  if (index < node.inputs.size() && !node.inputs[index].empty()) return node.inputs[index];
  throw InputError(fmt::format("input {} is missing; add it", index));
}

Value shared(Sequence sequence) {
  if (std::ssize(sequence) > kLongestSequence) {
    throw InputError(fmt::format("its sequence has over {} tensors; plan a part of the model",
                                 kLongestSequence));
  }
  return std::make_shared<const Sequence>(std::move(sequence));
}

// The position that input `index` gives, which may count from the end. It is `last` if the input is
// left out, and may be no more than that.
std::int64_t position_in(const Sequence& sequence, const Call& call, std::size_t index,
                         std::int64_t last) {
  if (call.has_input(index) && !call.input(index).values) {
    throw InputError(fmt::format(
        "its position '{}' is not known before the model runs; stack the tensors and use a Gather",
        call.input_names[index]));
  }
  const std::int64_t count = std::ssize(sequence);
  const std::int64_t position = call.single("position", index, last);
  if (position < -count || position > last) {
    throw InputError(fmt::format("there is no part {} among {}; correct it", position, count));
  }
  return position < 0 ? position + count : position;
}

// Input 1 is the size of each part, or the one size of all but the last.
Integers part_sizes(const Call& call) {
  if (call.has_input(1) && !call.shape(1).empty()) return call.values(1);
  const std::int64_t total = call.shape(0)[call.axis(0)];
  const std::int64_t usual = call.single("split", 1, 1);
  if (usual < 1 || total / usual > kLongestSequence) {
    throw InputError(
        fmt::format("it must make 1 to {} parts; correct their size", kLongestSequence));
  }
  Integers sizes;
  for (std::int64_t left = total; left > 0; left -= usual) sizes.push_back(std::min(left, usual));
  return sizes;
}

// The node's own operator, with the node's name and result.
Value add_as(const Node& node, const Scope& scope, std::string_view type_name,
             std::vector<TensorId> inputs, const Attributes& attributes = {}) {
  return scope.target()
      .graph
      .add_operator(scope.name_in_graph(node.name), type_name, std::move(inputs),
                    {scope.new_tensor_name(node.outputs[0])}, attributes, node.notes)
      .outputs.front();
}

Value construct(const Node& node, const Scope& scope) {
  Sequence sequence;
  for (const std::string& name : node.inputs) sequence.push_back({scope.tensor_named(name)});
  return shared(std::move(sequence));
}

Value insert(const Node& node, const Scope& scope) {
  Sequence sequence = scope.sequence_named(input_name(node, 0));
  const std::int64_t position = position_in(sequence, scope.call_of(node), 2, std::ssize(sequence));
  sequence.insert(sequence.begin() + position, {scope.tensor_named(input_name(node, 1))});
  return shared(std::move(sequence));
}

Value erase(const Node& node, const Scope& scope) {
  Sequence sequence = scope.sequence_named(input_name(node, 0));
  sequence.erase(sequence.begin() +
                 position_in(sequence, scope.call_of(node), 1, std::ssize(sequence) - 1));
  return shared(std::move(sequence));
}

Value element_at(const Node& node, const Scope& scope) {
  const Sequence& sequence = scope.sequence_named(input_name(node, 0));
  scope.tensor_named(input_name(node, 1));
  const Element& element =
      sequence[position_in(sequence, scope.call_of(node), 1, std::ssize(sequence) - 1)];
  if (!element.dropped_axis) return add_as(node, scope, "Identity", {element.tensor});
  return add_as(node, scope, "Squeeze", {element.tensor}, {{"axes", {*element.dropped_axis}}});
}

Value length(const Node& node, const Scope& scope) {
  const Sequence& sequence = scope.sequence_named(input_name(node, 0));
  return scope.add_constant(node.outputs[0], kInt64, std::ssize(sequence));
}

Value split_to_sequence(const Node& node, const Scope& scope) {
  const TensorId whole = scope.tensor_named(input_name(node, 0));
  const Call call = scope.call_of(node);
  // ONNX's text has "keepdims" ignored if a size is given, but PyTorch exports unbind with a size
  // of 1, and ONNX Runtime drops the axis.
  const bool is_by_ones =
      !call.has_input(1) || (call.shape(1).empty() && call.single("split", 1) == 1);
  const bool drops_axis = is_by_ones && call.integer("keepdims", 1) == 0;
  return shared(scope.split(node, node.name, node.outputs[0], whole, call.axis(0), part_sizes(call),
                            drops_axis));
}

Value concat_from_sequence(const Node& node, const Scope& scope) {
  const Sequence& sequence = scope.sequence_named(input_name(node, 0));
  if (sequence.empty()) {
    throw InputError("its sequence is empty, so its result has no shape; give sizes that fill it");
  }
  const std::int64_t axis = scope.call_of(node).integer("axis", 0);
  const bool stacks = scope.call_of(node).integer("new_axis", 0) != 0;
  scope.count_unrolled(std::ssize(sequence));
  std::vector<TensorId> parts;
  for (const Element& element : sequence) {
    const std::string name = fmt::format("{}[{}]", node.outputs[0], parts.size());
    const TensorId part = scope.read(node, name, element);
    parts.push_back(stacks ? scope.apply(node, name, "Unsqueeze", {part}, {{"axes", {axis}}})
                           : part);
  }
  return add_as(node, scope, "Concat", std::move(parts), {{"axis", {axis}}});
}

Value optional_of(const Node& node, const Scope& scope) {
  if (node.inputs.empty() || node.inputs[0].empty()) return EmptyOptional();
  return scope.value_named(node.inputs[0]);
}

Value has_element(const Node& node, const Scope& scope) {
  const bool is_empty = std::holds_alternative<EmptyOptional>(optional_of(node, scope));
  return scope.add_constant(node.outputs[0], kBool, is_empty ? 0 : 1);
}

Value get_element(const Node& node, const Scope& scope) {
  Value value = optional_of(node, scope);
  if (const auto* id = std::get_if<TensorId>(&value)) return add_as(node, scope, "Identity", {*id});
  if (std::holds_alternative<SharedSequence>(value)) return value;
  throw InputError("its optional is empty; correct the graph");
}

}  // namespace

bool add_if_on_sequences(const Node& node, Scope& scope) {
  static const std::map<std::string_view, Value (*)(const Node&, const Scope&)> operators{
      {"ConcatFromSequence", concat_from_sequence},
      {"Identity", optional_of},
      {"Optional", optional_of},
      {"OptionalGetElement", get_element},
      {"OptionalHasElement", has_element},
      {"SequenceAt", element_at},
      {"SequenceConstruct", construct},
      {"SequenceEmpty", construct},
      {"SequenceErase", erase},
      {"SequenceInsert", insert},
      {"SequenceLength", length},
      {"SplitToSequence", split_to_sequence}};
  const auto entry = operators.find(node.type_name);
  if (entry == operators.end()) return false;
  if (node.type_name == "Identity") {
    const Value* input = node.inputs.size() == 1 ? scope.find(node.inputs[0]) : nullptr;
    if (input == nullptr || std::holds_alternative<TensorId>(*input)) return false;
  }
  if (node.outputs.size() != 1 || node.outputs[0].empty()) {
    throw InputError("it needs exactly one output; correct the graph");
  }
  scope.bind(node.outputs[0], entry->second(node, scope));
  return true;
}

}  // namespace shardwright::linking
