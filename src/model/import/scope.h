#pragma once

#include <map>
#include <memory>
#include <variant>

#include "model/import/named_graph.h"
#include "model/import/unique_names.h"

// What link() works with. Sequences, optionals and loops exist only here: the graph that comes out
// has nothing but tensors and operators.
namespace shardwright::linking {

using Node = NamedGraph::Node;

// One tensor of a sequence. If it is a part of a split that is to lose its axis, the Squeeze is
// added only when it is read, since many parts never are.
struct Element {
  TensorId tensor = kNoTensor;
  std::optional<std::uint8_t> dropped_axis = std::nullopt;
};
using Sequence = std::vector<Element>;
using SharedSequence = std::shared_ptr<const Sequence>;
struct EmptyOptional {};
// What a name stands for. An optional that has a value is that value.
using Value = std::variant<TensorId, SharedSequence, EmptyOptional>;

// Throws an InputError if the value of this name is no tensor.
TensorId tensor_in(const Value& value, const std::string& name);

// The graph while it grows, which all scopes share.
struct Target {
  // These two return the name, with a number appended if a tensor has it already.
  std::string made_up_name(const std::string& wish);
  std::string name_from_file(const std::string& name);

  Graph graph;
  Declarations declarations;
  // A file's own names differ, so they are listed only once a name has been made up.
  std::optional<UniqueNames> tensor_names;
  // Every iteration of a loop reads the same weights and constants.
  std::map<std::pair<const NamedGraph*, std::size_t>, TensorId> sources;
  std::int64_t unrolled_count = 0;  // About as many as the operators that iterations have added.
};

// The values of the names in the model's graph, or in one iteration of a loop.
class Scope {
 public:
  explicit Scope(Target& target) : target_(target) {}
  // What the body of "loop" calls "loop/x" is named "loop/3/x" in the graph, in iteration 3.
  Scope(const Scope& outer, const Node& loop, std::int64_t iteration);

  Target& target() const { return target_; }
  bool is_iteration() const { return outer_ != nullptr; }
  // Counts work towards the limit on unrolling, if this is an iteration.
  void count_unrolled(std::int64_t node_count) const {
    if (is_iteration()) target_.unrolled_count += node_count;
  }
  const Tensor& tensor(TensorId id) const { return target_.graph.tensor(id); }
  std::string name_in_graph(const std::string& name) const;
  std::string new_tensor_name(const std::string& name) const;
  // For one of a node's own outputs.
  std::string name_of_result(const std::string& name) const;

  // Throws an InputError if this scope has bound the name before.
  void bind(const std::string& name, Value value);
  // Null unless this scope or one around it has bound the name.
  const Value* find(const std::string& name) const;
  // These three throw an InputError if the name is not bound, or to another kind of value.
  const Value& value_named(const std::string& name) const;
  TensorId tensor_named(const std::string& name) const;
  const Sequence& sequence_named(const std::string& name) const;
  // Inputs that are no tensors are left out.
  Call call_of(const Node& node) const;

  // These add a part of what the node `origin` stands for. An operator is named like its result.
  TensorId add_constant(const std::string& name, ElementType type, std::int64_t value) const;
  TensorId apply(const Node& origin, const std::string& name, std::string_view type_name,
                 std::vector<TensorId> inputs, const Attributes& attributes = {}) const;
  // The operator is named `operator_name`, and the parts "name[0]", "name[1]" and so on.
  Sequence split(const Node& origin, const std::string& operator_name, const std::string& name,
                 TensorId whole, std::size_t axis, const Integers& sizes, bool drops_axis) const;
  // The element's tensor, which is a new one named `name` if it has an axis to drop.
  TensorId read(const Node& origin, const std::string& name, const Element& element) const;

 private:
  Target& target_;
  const Scope* outer_ = nullptr;
  std::string prefix_in_file_;
  std::string prefix_in_graph_;
  NameMap<Value> values_;
  std::size_t element_count_ = 0;  // Of all sequences that were made for this scope.
};

}  // namespace shardwright::linking
