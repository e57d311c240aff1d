#pragma once

#include <string>
#include <vector>

#include <memory>
#include "base/interner.h"
#include "model/graph/call.h"
#include "model/graph/rule.h"
#include "model/ops/operator_types.h"

namespace shardwright {

struct TransformerConfig;

using RuleId = std::uint32_t;

// What an input file says of an operator, beside what it computes.
struct OperatorNotes {
  std::string scope;  // The path of the operator's module, if its name does not show that.
  std::optional<std::vector<Shape>> strategy;  // Pieces per dimension of each input, if pinned.
};

struct Operator {
  std::string name;
  std::string type_name;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  const OperatorType* type = nullptr;
  RuleId rule = 0;  // The rule has one operand for each input and output.
  std::uint32_t attributes = 0;
  OperatorNotes notes = {};

  // The type's name, or empty if no rule applied. Such an operator's operands need not be what its
  // type's name promises, so code that matches on types must use this.
  std::string_view known_type() const {
    return type == &unknown_operator_type() ? std::string_view() : type_name;
  }
};

// A model's forward pass. Every tensor has a known shape, and operators come after their inputs.
class Graph {
 public:
  // Adds an input, a parameter or a constant.
  TensorId add_tensor(Tensor tensor);

  // Works out the shapes and types of the outputs, and their values if they are small and do not
  // depend on the data. kNoTensor stands for an optional input that is left out, and an empty name
  // for such an output. Throws an InputError that names the operator.
  const Operator& add_operator(std::string name, std::string type_name,
                               std::vector<TensorId> inputs, std::vector<std::string> output_names,
                               const Attributes& attributes = {}, OperatorNotes notes = {});

  // Adds an operator that no rule describes, so the caller gives its results. It is never sharded.
  const Operator& add_unknown_operator(std::string name, std::string type_name,
                                       std::vector<TensorId> inputs, std::vector<Tensor> results,
                                       OperatorNotes notes = {});

  // Adds an operator of another graph, on inputs and with results of the shapes that it has there.
  const Operator& copy_operator(const Graph& source, Operator op, std::vector<TensorId> inputs,
                                std::vector<Tensor> results, std::optional<Rule> other_rule = {});
  // A graph without tensors or operators, but with this one's config and warnings.
  Graph empty_copy() const;

  void freeze(TensorId parameter) { tensors_[parameter].is_frozen = true; }
  void mark_quantised(TensorId parameter, Quantised how) { tensors_[parameter].quantised = how; }
  void add_output(TensorId tensor) { outputs_.push_back(tensor); }
  void replace_output(std::size_t index, TensorId tensor) { outputs_[index] = tensor; }
  void add_warning(std::string text) { warnings_.push_back(std::move(text)); }
  void set_config(std::shared_ptr<const TransformerConfig> config) { config_ = std::move(config); }

  // What the graph was built from. Null unless the input is a config.json.
  const std::shared_ptr<const TransformerConfig>& config() const { return config_; }
  const std::vector<Tensor>& tensors() const { return tensors_; }
  const std::vector<Operator>& operators() const { return operators_; }
  const std::vector<TensorId>& outputs() const { return outputs_; }
  const Rule& rule_of(const Operator& op) const { return rules_[op.rule]; }
  // An operator's attribute, if it is a single integer, and otherwise `fallback`.
  std::int64_t attribute_of(const Operator& op, std::string_view name, std::int64_t fallback) const;
  std::int64_t parameter_count() const;
  // What the user should know of how the model was read.
  std::vector<std::string> warnings() const;

 private:
  void infer(Operator& op, std::vector<std::string> output_names, const Attributes& attributes);
  void attach(Operator& op, Rule rule, std::vector<Tensor> results);
  std::string describe(const Operator& op) const;

  std::vector<Tensor> tensors_;
  std::vector<Operator> operators_;
  std::vector<TensorId> outputs_;
  std::vector<std::string> warnings_;
  std::shared_ptr<const TransformerConfig> config_;
  Interner<Rule> rules_;
  Interner<Attributes::Values> attributes_;
};

}  // namespace shardwright
