#include "model/graph/graph.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <boost/range/irange.hpp>

#include "model/import/masks.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

// The type's rule, with one operand for each input that is present. An input that the rule does not
// mention is read whole.
Rule rule_for(const OperatorType& type, const Call& call) {
  Rule rule = type.rule(call);
  if (rule.outputs.size() < call.output_count) {
    throw InputError(
        fmt::format("it has {} outputs, but {} are supported; export it without the others",
                    call.output_count, rule.outputs.size()));
  }
  std::vector<Rule::Operand> inputs;
  const std::size_t count = type.result_type == ResultType::unread_input ? 1 : call.inputs.size();
  for (std::size_t i = 0; i < count; ++i) {
    if (!call.has_input(i)) continue;
    inputs.push_back(i < rule.inputs.size() ? rule.inputs[i] : rule.whole(call.shape(i)));
  }
  rule.inputs = std::move(inputs);
  return rule;
}

Tensor result_of(const OperatorList::Form& op, const Call& call, const Rule& rule) {
  Tensor result{rule.shape_of(rule.outputs[call.output]), result_type(op.type->result_type, call)};
  if (element_count(result.shape) <= kMostKnownValues && op.type->fold != nullptr) {
    folds::store(op.type->fold(call, result.shape), result);
  }
  if (result.values || result.reals) result.kind = TensorKind::constant;
  if (call.output == 0) result.pattern = pattern_of_result(op.type_name, call, rule);
  return result;
}

}  // namespace

std::uint32_t Graph::intern(Tensor tensor) {
  const Signature signature = signature_of(tensor);
  return distinct_tensors_.intern(signature, std::move(tensor));
}

std::uint32_t Graph::intern_checked(std::string_view name, Tensor tensor) {
  try {
    element_count(tensor.shape);
  } catch (const InputError& error) {
    throw InputError(fmt::format("tensor '{}': {}", name, error.what()));
  }
  note_pattern_of_values(tensor);
  tensor.is_causal_mask = tensor.is_causal_mask || hides_later_keys(tensor);
  return intern(std::move(tensor));
}

TensorId Graph::add_tensor(NamedTensor tensor) {
  const std::string name = std::move(tensor.name);
  tensors_.push_back(intern_checked(name, std::move(static_cast<Tensor&>(tensor))));
  producers_.push_back(kNoOperator);
  tensor_names_.push_back(name);
  return static_cast<TensorId>(tensors_.size() - 1);
}

void Graph::freeze(TensorId parameter) {
  Tensor frozen = tensor(parameter);
  frozen.is_frozen = true;
  tensors_.set(parameter, intern(std::move(frozen)));
}

void Graph::mark_quantised(TensorId parameter, Quantised how) {
  Tensor quantised = tensor(parameter);
  quantised.quantised = how;
  tensors_.set(parameter, intern(std::move(quantised)));
}

Operator Graph::add_operator(std::string_view name, std::string_view type_name,
                             std::vector<TensorId> inputs,
                             const std::vector<std::string>& output_names,
                             const Attributes& attributes, const OperatorNotes& notes) {
  Signature signature;
  signature.add(type_name, inputs.size());
  attributes.add_to(signature);
  for (const TensorId id : inputs) signature.add(id == kNoTensor ? id : tensors_[id]);
  for (const std::string& output : output_names) signature.add(output.empty());
  const Inference& inference = inferences_.get(signature, [&] {
    try {
      return infer(type_name, inputs, output_names, attributes);
    } catch (const UnknownValues& error) {
      throw UnknownValues(fmt::format("{}: {}", describe(name, type_name, inputs), error.what()));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", describe(name, type_name, inputs), error.what()));
    }
  });
  attributes.take_findings_of(inference.attributes);

  std::erase(inputs, kNoTensor);
  inputs.resize(inference.input_count);
  append(name, inference.form, inputs, inference.results.size(), notes);
  auto result = inference.results.begin();
  for (const std::string& output : output_names) {
    if (!output.empty()) add_result(name, output, *result++);
  }
  return operators_.back();
}

Operator Graph::add_unknown_operator(std::string_view name, std::string_view type_name,
                                     std::vector<TensorId> inputs,
                                     const std::vector<NamedTensor>& results,
                                     const OperatorNotes& notes) {
  std::erase(inputs, kNoTensor);
  Rule rule;
  for (const TensorId id : inputs) rule.inputs.push_back(rule.whole(tensor(id).shape));
  for (const Tensor& result : results) rule.outputs.push_back(rule.whole(result.shape));
  return append_with(name,
                     {std::string(type_name), &unknown_operator_type(),
                      rules_.intern(std::move(rule)), attributes_.intern({})},
                     inputs, results, notes);
}

Operator Graph::copy_operator(const Graph& source, const Operator& op,
                              std::span<const TensorId> inputs,
                              const std::vector<NamedTensor>& results,
                              std::optional<Rule> other_rule) {
  return append_with(source.name_of(op),
                     {std::string(op.type_name), op.type,
                      rules_.intern(std::move(other_rule).value_or(source.rule_of(op))),
                      attributes_.intern(source.attributes_[op.attributes])},
                     inputs, results, source.notes_of(op));
}

bool Graph::can_repeat(const LayerExtent& layer, std::string_view prefix) const {
  const auto are_numbered = [&](const NameList& names, std::size_t first, std::size_t end) {
    return std::ranges::all_of(boost::irange(first, end), [&](std::size_t i) {
      return names[i].empty() ||
             (names[i].starts_with(prefix) && names.position_of_number(i) == prefix.size());
    });
  };
  return are_numbered(tensor_names_, layer.first_tensor, layer.end_tensor) &&
         are_numbered(operator_names_, layer.first_operator, layer.end_operator);
}

void Graph::repeat(const LayerExtent& layer, std::uint32_t number, TensorId input) {
  const TensorId tensor_shift = tensor_count() - layer.first_tensor;
  const OperatorId operator_shift = operators_.size() - layer.first_operator;
  const auto repeat_name = [&](NameList& names, std::size_t index) {
    const NameList::Code code = names.code_at(index);
    names.push_back({code.stem, code.number == PackedList::kAbsent ? code.number : number});
  };
  for (TensorId id = layer.first_tensor; id < layer.end_tensor; ++id) {
    tensors_.push_back(tensors_[id]);
    const OperatorId producer = producers_[id];
    producers_.push_back(producer == kNoOperator ? producer : producer + operator_shift);
    repeat_name(tensor_names_, id);
  }
  const auto in_copy = [&](TensorIds ids) {
    boost::container::small_vector<TensorId, 8> copies;
    for (const TensorId id : ids) {
      copies.push_back(id >= layer.first_tensor ? id + tensor_shift
                       : id == layer.input      ? input
                                                : id);
    }
    return copies;
  };
  for (OperatorId id = layer.first_operator; id < layer.end_operator; ++id) {
    const Operator op = operators_[id];
    operators_.push_back(operators_.form_of(id), in_copy(op.inputs), in_copy(op.outputs));
    repeat_name(operator_names_, id);
    notes_.push_back(notes_[id]);
  }
}

Graph Graph::empty_copy() const {
  Graph copy;
  copy.warnings_ = warnings_;
  copy.config_ = config_;
  return copy;
}

std::string Graph::name_of(TensorId id) const {
  std::string name = tensor_names_[id];
  return name.empty() && producer_of(id) != kNoOperator ? operator_names_[producer_of(id)] : name;
}

std::vector<NamedTensor> Graph::results_of(const Operator& op) const {
  std::vector<NamedTensor> results;
  results.reserve(op.outputs.size());
  for (const TensorId id : op.outputs) results.push_back(named_tensor(id));
  return results;
}

std::string Graph::describe(std::string_view name, std::string_view type_name,
                            std::span<const TensorId> inputs) const {
  std::vector<std::string> operands;
  for (const TensorId id : inputs) {
    if (id == kNoTensor) continue;
    operands.push_back(fmt::format("'{}' {}", name_of(id), to_string(tensor(id).shape)));
  }
  return fmt::format("operator '{}' ({} of {})", name, type_name,
                     operands.empty() ? "nothing" : fmt::format("{}", fmt::join(operands, ", ")));
}

Graph::Inference Graph::infer(std::string_view type_name, std::span<const TensorId> inputs,
                              std::span<const std::string> output_names,
                              const Attributes& attributes) {
  OperatorList::Form op{std::string(type_name), find_operator_type(type_name, inputs.size())};
  if (op.type == nullptr) {
    throw InputError(
        "there is no rule for this type of operator, and the shapes of its results are not known; "
        "use the types that docs/inputs.md lists, or record the shapes (in ONNX as value_info, "
        "with a --dim for each new name) to have it run whole on every device");
  }
  Call call{{}, attributes, output_names.size()};
  for (const TensorId id : inputs) {
    id == kNoTensor ? call.add_input(nullptr, "") : call.add_input(&tensor(id), name_of(id));
  }
  if (std::ranges::all_of(output_names, &std::string::empty)) {
    throw InputError("it has no output; remove it");
  }
  Rule rule = rule_for(*op.type, call);
  std::vector<std::uint32_t> results;
  std::vector<Rule::Operand> named_outputs;
  for (; call.output < call.output_count; ++call.output) {
    if (output_names[call.output].empty()) continue;
    results.push_back(intern_checked(output_names[call.output], result_of(op, call, rule)));
    named_outputs.push_back(rule.outputs[call.output]);
  }
  rule.outputs = std::move(named_outputs);
  const std::size_t input_count = rule.inputs.size();
  op.rule = rules_.intern(std::move(rule));
  op.attributes = attributes_.intern(attributes.values());
  return {operators_.intern(std::move(op)), input_count, std::move(results), attributes};
}

// The caller adds the results next, in order.
void Graph::append(std::string_view name, std::uint32_t form, std::span<const TensorId> inputs,
                   std::size_t result_count, const OperatorNotes& notes) {
  operators_.push_back(form, inputs, boost::irange(tensor_count(), tensor_count() + result_count));
  operator_names_.push_back(name);
  notes_.push_back(distinct_notes_.intern(notes));
}

void Graph::add_result(std::string_view operator_name, std::string_view name,
                       std::uint32_t distinct) {
  tensors_.push_back(distinct);
  producers_.push_back(operators_.size() - 1);
  tensor_names_.push_back(name == operator_name ? "" : name);
}

Operator Graph::append_with(std::string_view name, OperatorList::Form form,
                            std::span<const TensorId> inputs,
                            const std::vector<NamedTensor>& results, const OperatorNotes& notes) {
  append(name, operators_.intern(std::move(form)), inputs, results.size(), notes);
  for (const NamedTensor& result : results) {
    add_result(name, result.name, intern_checked(result.name, result));
  }
  return operators_.back();
}

std::int64_t Graph::attribute_of(const Operator& op, std::string_view name,
                                 std::int64_t fallback) const {
  const Attributes::Values& values = attributes_[op.attributes];
  const auto entry = values.find(name);
  return entry != values.end() && entry->second.size() == 1 ? entry->second.front() : fallback;
}

std::int64_t Graph::parameter_count() const {
  std::int64_t count = 0;
  for (TensorId id = 0; id < tensor_count(); ++id) {
    if (tensor(id).kind == TensorKind::parameter) count += element_count(tensor(id).shape);
  }
  return count;
}

std::vector<std::string> Graph::warnings() const {
  std::map<std::string_view, int> counts;
  for (const Operator& op : operators_) {
    if (op.type == &unknown_operator_type()) ++counts[op.type_name];
  }
  if (counts.empty()) return warnings_;
  std::vector<std::string> types;
  for (const auto& entry : counts)
    types.push_back(fmt::format("{} ({})", entry.first, entry.second));
  std::vector<std::string> all = warnings_;
  all.push_back(fmt::format(
      "no rule applies to these operators, so every device runs them whole: {}; only their bytes "
      "are priced, and none of their arithmetic; to have them counted and sharded, export them as "
      "standard operators with static shapes",
      fmt::join(types, ", ")));
  return all;
}

}  // namespace shardwright
