#include "model/graph/graph.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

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

Tensor result_of(const Operator& op, const Call& call, const Rule& rule, std::string name) {
  Tensor result{std::move(name), rule.shape_of(rule.outputs[call.output]),
                result_type(op.type->result_type, call)};
  if (element_count(result.shape) <= kMostKnownValues && op.type->fold != nullptr) {
    folds::store(op.type->fold(call, result.shape), result);
  }
  if (result.values || result.reals) result.kind = TensorKind::constant;
  if (call.output == 0) result.pattern = pattern_of_result(op.type_name, call, rule);
  return result;
}

}  // namespace

TensorId Graph::add_tensor(Tensor tensor) {
  try {
    element_count(tensor.shape);
  } catch (const InputError& error) {
    throw InputError(fmt::format("tensor '{}': {}", tensor.name, error.what()));
  }
  note_pattern_of_values(tensor);
  tensor.is_causal_mask = tensor.is_causal_mask || hides_later_keys(tensor);
  tensors_.push_back(std::move(tensor));
  return static_cast<TensorId>(tensors_.size() - 1);
}

const Operator& Graph::add_operator(std::string name, std::string type_name,
                                    std::vector<TensorId> inputs,
                                    std::vector<std::string> output_names,
                                    const Attributes& attributes, OperatorNotes notes) {
  Operator op{std::move(name), std::move(type_name), std::move(inputs), {}};
  op.notes = std::move(notes);
  try {
    infer(op, std::move(output_names), attributes);
  } catch (const UnknownValues& error) {
    throw UnknownValues(fmt::format("{}: {}", describe(op), error.what()));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", describe(op), error.what()));
  }
  return operators_.emplace_back(std::move(op));
}

const Operator& Graph::add_unknown_operator(std::string name, std::string type_name,
                                            std::vector<TensorId> inputs,
                                            std::vector<Tensor> results, OperatorNotes notes) {
  Operator op{
      std::move(name), std::move(type_name), std::move(inputs), {}, &unknown_operator_type()};
  op.notes = std::move(notes);
  op.attributes = attributes_.intern({});
  std::erase(op.inputs, kNoTensor);
  Rule rule;
  for (const TensorId id : op.inputs) rule.inputs.push_back(rule.whole(tensors_[id].shape));
  for (const Tensor& result : results) rule.outputs.push_back(rule.whole(result.shape));
  attach(op, std::move(rule), std::move(results));
  return operators_.emplace_back(std::move(op));
}

const Operator& Graph::copy_operator(const Graph& source, Operator op, std::vector<TensorId> inputs,
                                     std::vector<Tensor> results, std::optional<Rule> other_rule) {
  op.inputs = std::move(inputs);
  op.outputs.clear();
  op.attributes = attributes_.intern(source.attributes_[op.attributes]);
  attach(op, std::move(other_rule).value_or(source.rule_of(op)), std::move(results));
  return operators_.emplace_back(std::move(op));
}

Graph Graph::empty_copy() const {
  Graph copy;
  copy.warnings_ = warnings_;
  copy.config_ = config_;
  return copy;
}

std::string Graph::describe(const Operator& op) const {
  std::vector<std::string> operands;
  for (const TensorId id : op.inputs) {
    if (id == kNoTensor) continue;
    operands.push_back(fmt::format("'{}' {}", tensors_[id].name, to_string(tensors_[id].shape)));
  }
  return fmt::format("operator '{}' ({} of {})", op.name, op.type_name,
                     operands.empty() ? "nothing" : fmt::format("{}", fmt::join(operands, ", ")));
}

void Graph::infer(Operator& op, std::vector<std::string> output_names,
                  const Attributes& attributes) {
  op.type = find_operator_type(op.type_name, op.inputs.size());
  if (op.type == nullptr) {
    throw InputError(
        "there is no rule for this type of operator, and the shapes of its results are not known; "
        "use the types that docs/inputs.md lists, or record the shapes (in ONNX as value_info, "
        "with a --dim for each new name) to have it run whole on every device");
  }
  Call call{{}, attributes, output_names.size()};
  for (const TensorId id : op.inputs) {
    call.inputs.push_back(id == kNoTensor ? nullptr : &tensors_[id]);
  }
  if (std::ranges::all_of(output_names, &std::string::empty)) {
    throw InputError("it has no output; remove it");
  }
  Rule rule = rule_for(*op.type, call);
  std::vector<Tensor> results;
  std::vector<Rule::Operand> named_outputs;
  for (; call.output < call.output_count; ++call.output) {
    if (output_names[call.output].empty()) continue;
    results.push_back(result_of(op, call, rule, std::move(output_names[call.output])));
    named_outputs.push_back(rule.outputs[call.output]);
  }
  rule.outputs = std::move(named_outputs);
  std::erase(op.inputs, kNoTensor);
  op.inputs.resize(rule.inputs.size());
  op.attributes = attributes_.intern(attributes.values());
  attach(op, std::move(rule), std::move(results));
}

void Graph::attach(Operator& op, Rule rule, std::vector<Tensor> results) {
  op.rule = rules_.intern(std::move(rule));
  for (Tensor& result : results) {
    result.producer = static_cast<OperatorId>(operators_.size());
    op.outputs.push_back(add_tensor(std::move(result)));
  }
}

std::int64_t Graph::attribute_of(const Operator& op, std::string_view name,
                                 std::int64_t fallback) const {
  const Attributes::Values& values = attributes_[op.attributes];
  const auto entry = values.find(name);
  return entry != values.end() && entry->second.size() == 1 ? entry->second.front() : fallback;
}

std::int64_t Graph::parameter_count() const {
  std::int64_t count = 0;
  for (const Tensor& tensor : tensors_) {
    if (tensor.kind == TensorKind::parameter) count += element_count(tensor.shape);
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
