#pragma once

#include <string>
#include <vector>

#include "base/interner.h"
#include "model/call.h"
#include "model/operator_types.h"
#include "model/rule.h"

namespace shardwright {

using RuleId = std::uint32_t;

struct Operator {
  std::string name;
  std::string type_name;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  const OperatorType* type = nullptr;
  RuleId rule = 0;         // It has an operand for each input and output.
  bool is_causal = false;  // Attention in which a query sees only earlier keys.
};

// A model's forward pass. Every tensor has a known shape, and operators come after their inputs.
class Graph {
 public:
  // An input, a parameter or a constant.
  TensorId add_tensor(Tensor tensor);

  // Works out the shapes and types of the outputs, and their values if they are small integers that
  // do not depend on the data. kNoTensor stands for an optional input that is left out.
  // Throws an InputError that names the operator.
  const Operator& add_operator(std::string name, std::string type_name,
                               std::vector<TensorId> inputs, std::vector<std::string> output_names,
                               const Attributes& attributes = {});

  void add_output(TensorId tensor) { outputs_.push_back(tensor); }
  void replace_output(std::size_t index, TensorId tensor) { outputs_[index] = tensor; }

  const std::vector<Tensor>& tensors() const { return tensors_; }
  const std::vector<Operator>& operators() const { return operators_; }
  const std::vector<TensorId>& outputs() const { return outputs_; }
  const Rule& rule_of(const Operator& op) const { return rules_[op.rule]; }
  std::int64_t parameter_count() const;

 private:
  void infer(Operator& op, std::vector<std::string> output_names, const Attributes& attributes);

  std::vector<Tensor> tensors_;
  std::vector<Operator> operators_;
  std::vector<TensorId> outputs_;
  Interner<Rule> rules_;
};

}  // namespace shardwright
