#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/interner.h"
#include "base/name_list.h"
#include "model/graph/call.h"
#include "model/graph/operator_list.h"
#include "model/graph/rule.h"

namespace shardwright {

struct TransformerConfig;

// What an input file says of an operator, beside what it computes.
struct OperatorNotes {
  std::string scope;  // The path of the operator's module, if its name does not show that.
  std::optional<std::vector<Shape>> strategy;  // Pieces per dimension of each input, if pinned.

  auto operator<=>(const OperatorNotes&) const = default;
};

// The tensors and operators that one layer has added to a graph.
struct LayerExtent {
  TensorId input = kNoTensor;
  TensorId first_tensor = 0;
  TensorId end_tensor = 0;
  OperatorId first_operator = 0;
  OperatorId end_operator = 0;
};

// A model's forward pass. Every tensor has a known shape, and operators come after their inputs.
// Equal tensors, rules and attributes are stored once, and ids and names are packed. So a layer
// that repeats an earlier one takes a few bytes for each operator.
class Graph {
 public:
  // Adds an input, a parameter or a constant.
  TensorId add_tensor(NamedTensor tensor);

  // Works out the shapes and types of the outputs, and their values if they are small and do not
  // depend on the data. kNoTensor stands for an optional input that is left out, and an empty name
  // for such an output. Throws an InputError that names the operator.
  Operator add_operator(std::string_view name, std::string_view type_name,
                        std::vector<TensorId> inputs, const std::vector<std::string>& output_names,
                        const Attributes& attributes = {}, const OperatorNotes& notes = {});

  // Adds an operator that no rule describes, so the caller gives its results. It is never sharded.
  Operator add_unknown_operator(std::string_view name, std::string_view type_name,
                                std::vector<TensorId> inputs,
                                const std::vector<NamedTensor>& results,
                                const OperatorNotes& notes = {});

  // Adds an operator of another graph, on inputs and with results of the shapes that it has there.
  Operator copy_operator(const Graph& source, const Operator& op, std::span<const TensorId> inputs,
                         const std::vector<NamedTensor>& results,
                         std::optional<Rule> other_rule = {});
  // Whether the largest number in each of the layer's names is its own, which follows `prefix`.
  bool can_repeat(const LayerExtent& layer, std::string_view prefix) const;
  // Adds such a layer once more, with a higher number and on another, equal input. Whatever else it
  // reads from outside stays the same.
  void repeat(const LayerExtent& layer, std::uint32_t number, TensorId input);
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
  const Tensor& tensor(TensorId id) const { return distinct_tensors_[tensors_[id]]; }
  std::string name_of(TensorId id) const;
  // kNoOperator for an input, a parameter, or a constant that no operator computes.
  OperatorId producer_of(TensorId id) const { return producers_[id]; }
  NamedTensor named_tensor(TensorId id) const { return {name_of(id), tensor(id)}; }
  std::vector<NamedTensor> results_of(const Operator& op) const;
  bool has_tensor(const auto& is_wanted) const {
    std::vector<bool> is_used(distinct_tensors_.size());
    for (const std::uint32_t distinct : tensors_) is_used[distinct] = true;
    for (std::size_t i = 0; i < is_used.size(); ++i) {
      if (is_used[i] && is_wanted(distinct_tensors_[i])) return true;
    }
    return false;
  }

  const OperatorList& operators() const { return operators_; }
  std::string name_of(const Operator& op) const { return operator_names_[op.id]; }
  const std::vector<TensorId>& outputs() const { return outputs_; }
  std::size_t rule_count() const { return rules_.size(); }
  const Rule& rule_of(const Operator& op) const { return rules_[op.rule]; }
  const OperatorNotes& notes_of(const Operator& op) const { return distinct_notes_[notes_[op.id]]; }
  // An operator's attribute, if it is a single integer, and otherwise `fallback`.
  std::int64_t attribute_of(const Operator& op, std::string_view name, std::int64_t fallback) const;
  std::int64_t parameter_count() const;
  // What the user should know of how the model was read.
  std::vector<std::string> warnings() const;

 private:
  // What follows from an operator's type, attributes and input tensors.
  struct Inference {
    std::uint32_t form = 0;
    std::size_t input_count = 0;  // Of those that the operator reads.
    std::vector<std::uint32_t> results;
    Attributes attributes;  // As the rule has left them.
  };

  std::uint32_t intern(Tensor tensor);
  std::uint32_t intern_checked(std::string_view name, Tensor tensor);
  Inference infer(std::string_view type_name, std::span<const TensorId> inputs,
                  std::span<const std::string> output_names, const Attributes& attributes);
  void append(std::string_view name, std::uint32_t form, std::span<const TensorId> inputs,
              std::size_t result_count, const OperatorNotes& notes);
  void add_result(std::string_view operator_name, std::string_view name, std::uint32_t distinct);
  Operator append_with(std::string_view name, OperatorList::Form form,
                       std::span<const TensorId> inputs, const std::vector<NamedTensor>& results,
                       const OperatorNotes& notes);
  std::string describe(std::string_view name, std::string_view type_name,
                       std::span<const TensorId> inputs) const;

  // These three are by tensor. The name of a result is empty if it is that of its operator.
  PackedList tensors_;  // In `distinct_tensors_`.
  PackedList producers_;
  NameList tensor_names_;

  // These three are by operator.
  OperatorList operators_;
  NameList operator_names_;
  PackedList notes_;  // In `distinct_notes_`.

  std::vector<TensorId> outputs_;
  std::vector<std::string> warnings_;
  std::shared_ptr<const TransformerConfig> config_;
  DistinctValues<Tensor> distinct_tensors_;
  Memo<Inference> inferences_;
  Interner<Rule> rules_;
  Interner<Attributes::Values> attributes_;
  Interner<OperatorNotes> distinct_notes_;
};

}  // namespace shardwright
