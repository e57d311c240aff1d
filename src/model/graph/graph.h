#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/arena.h"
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

  auto operator<=>(const OperatorNotes&) const = default;
};

// Its names and lists belong to its graph.
struct Operator {
  std::string_view name;
  std::string_view type_name;
  std::span<const TensorId> inputs = {};
  std::span<const TensorId> outputs = {};
  const OperatorType* type = nullptr;
  RuleId rule = 0;  // The rule has one operand for each input and output.
  std::uint32_t attributes = 0;
  std::uint32_t notes = 0;

  // The type's name, or empty if no rule applied. Such an operator's operands need not be what its
  // type's name promises, so code that matches on types must use this.
  std::string_view known_type() const {
    return type == &unknown_operator_type() ? std::string_view() : type_name;
  }
};

// A model's forward pass. Every tensor has a known shape, and operators come after their inputs.
// Equal tensors, rules and attributes are stored once, so an operator costs little but its names.
class Graph {
 public:
  // Adds an input, a parameter or a constant.
  TensorId add_tensor(NamedTensor tensor);

  // Works out the shapes and types of the outputs, and their values if they are small and do not
  // depend on the data. kNoTensor stands for an optional input that is left out, and an empty name
  // for such an output. Throws an InputError that names the operator.
  const Operator& add_operator(std::string_view name, std::string_view type_name,
                               std::vector<TensorId> inputs,
                               const std::vector<std::string>& output_names,
                               const Attributes& attributes = {}, const OperatorNotes& notes = {});

  // Adds an operator that no rule describes, so the caller gives its results. It is never sharded.
  const Operator& add_unknown_operator(std::string_view name, std::string_view type_name,
                                       std::vector<TensorId> inputs,
                                       const std::vector<NamedTensor>& results,
                                       const OperatorNotes& notes = {});

  // Adds an operator of another graph, on inputs and with results of the shapes that it has there.
  const Operator& copy_operator(const Graph& source, Operator op, std::span<const TensorId> inputs,
                                const std::vector<NamedTensor>& results,
                                std::optional<Rule> other_rule = {});
  // A graph without tensors or operators, but with this one's config and warnings.
  Graph empty_copy() const;

  void freeze(TensorId parameter);
  void mark_quantised(TensorId parameter, Quantised how);
  void add_output(TensorId tensor) { outputs_.push_back(tensor); }
  void replace_output(std::size_t index, TensorId tensor) { outputs_[index] = tensor; }
  void add_warning(std::string text) { warnings_.push_back(std::move(text)); }
  void set_config(std::shared_ptr<const TransformerConfig> config) { config_ = std::move(config); }

  // What the graph was built from. Null unless the input is a config.json.
  const std::shared_ptr<const TransformerConfig>& config() const { return config_; }
  std::size_t tensor_count() const { return tensors_.size(); }
  // Equal tensors are one object.
  const Tensor& tensor(TensorId id) const { return distinct_tensors_[tensors_[id].distinct]; }
  std::string_view name_of(TensorId id) const { return tensors_[id].name; }
  // kNoOperator for an input, a parameter, or a constant that no operator computes.
  OperatorId producer_of(TensorId id) const { return tensors_[id].producer; }
  NamedTensor named_tensor(TensorId id) const { return {std::string(name_of(id)), tensor(id)}; }
  std::vector<NamedTensor> results_of(const Operator& op) const;
  bool has_tensor(const auto& is_wanted) const {
    return std::ranges::any_of(tensors_, [&](const TensorEntry& entry) {
      return is_wanted(distinct_tensors_[entry.distinct]);
    });
  }

  const std::vector<Operator>& operators() const { return operators_; }
  const std::vector<TensorId>& outputs() const { return outputs_; }
  std::size_t rule_count() const { return rules_.size(); }
  const Rule& rule_of(const Operator& op) const { return rules_[op.rule]; }
  const OperatorNotes& notes_of(const Operator& op) const { return notes_[op.notes]; }
  // An operator's attribute, if it is a single integer, and otherwise `fallback`.
  std::int64_t attribute_of(const Operator& op, std::string_view name, std::int64_t fallback) const;
  std::int64_t parameter_count() const;
  // What the user should know of how the model was read.
  std::vector<std::string> warnings() const;

 private:
  struct TensorEntry {
    std::string_view name;
    std::uint32_t distinct = 0;
    OperatorId producer = kNoOperator;
  };

  // What follows from an operator's type, attributes and input tensors.
  struct Inference {
    Operator op;  // Without its name, operands and notes.
    std::vector<std::uint32_t> results;
    Attributes attributes;  // As the rule has left them.
  };

  std::uint32_t intern(Tensor tensor);
  std::uint32_t intern_checked(std::string_view name, Tensor tensor);
  Inference infer(std::string_view type_name, std::span<const TensorId> inputs,
                  std::span<const std::string> output_names, const Attributes& attributes);
  Operator& append(Operator op, std::string_view name, std::span<const TensorId> inputs,
                   std::size_t result_count, const OperatorNotes& notes);
  void add_result(std::string_view name, std::uint32_t distinct);
  const Operator& append_with(const Operator& op, std::span<const TensorId> inputs,
                              const std::vector<NamedTensor>& results, const OperatorNotes& notes);
  std::string describe(std::string_view name, std::string_view type_name,
                       std::span<const TensorId> inputs) const;

  Arena arena_;
  std::vector<TensorEntry> tensors_;
  std::vector<Operator> operators_;
  std::vector<TensorId> outputs_;
  std::vector<std::string> warnings_;
  std::shared_ptr<const TransformerConfig> config_;
  std::deque<Tensor> distinct_tensors_;
  Memo<std::uint32_t> distinct_numbers_;
  Memo<Inference> inferences_;
  Interner<Rule> rules_;
  Interner<Attributes::Values> attributes_;
  Interner<OperatorNotes> notes_;
};

}  // namespace shardwright
