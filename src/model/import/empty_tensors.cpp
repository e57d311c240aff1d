#include "model/import/empty_tensors.h"

#include <fmt/format.h>

#include <algorithm>

namespace shardwright {
namespace {

bool has_no_elements(const Tensor& tensor) { return element_count(tensor.shape) == 0; }

class EmptyTensorRemover {
 public:
  explicit EmptyTensorRemover(const Graph& source)
      : source_(source), graph_(source.empty_copy()), copies_(source.tensor_count(), kNoTensor) {}

  Graph run() {
    for (TensorId id = 0; id < copies_.size(); ++id) {
      if (copies_[id] != kNoTensor) continue;
      if (is_empty(id)) {
        add_as_constant(id);
      } else if (source_.producer_of(id) == kNoOperator) {
        copies_[id] = graph_.add_tensor(source_.named_tensor(id));
      } else {
        add(source_.operators()[source_.producer_of(id)]);
      }
    }
    for (const TensorId id : filled(source_.outputs())) graph_.add_output(copies_[id]);
    if (graph_.outputs().empty() && !source_.outputs().empty()) {
      const NamedTensor output = source_.named_tensor(source_.outputs().front());
      throw InputError(fmt::format(
          "no output has any elements: '{}' is {}; give sizes that leave something to plan",
          output.name, to_string(output.shape)));
    }
    return std::move(graph_);
  }

 private:
  bool is_empty(TensorId id) const { return has_no_elements(source_.tensor(id)); }

  std::vector<TensorId> filled(const auto& all) const {
    std::vector<TensorId> ids(all.begin(), all.end());
    std::erase_if(ids, [&](TensorId id) { return is_empty(id); });
    return ids;
  }

  std::vector<TensorId> copies_of(const auto& originals) const {
    std::vector<TensorId> ids(originals.begin(), originals.end());
    for (TensorId& id : ids) id = copies_[id];
    return ids;
  }

  void add_as_constant(TensorId id) {
    const NamedTensor tensor = source_.named_tensor(id);
    copies_[id] = graph_.add_tensor({tensor.name, tensor.shape, tensor.type, TensorKind::constant});
  }

  bool scatters_nothing(const Operator& op) const {
    const std::string_view type = op.known_type();
    return (type.starts_with("Scatter") && is_empty(op.inputs[2])) ||
           (type == "TensorScatter" && is_empty(op.inputs[1]));
  }

  // For an operator with a result that is not empty.
  void add(const Operator& op) {
    const std::vector<TensorId> inputs = filled(op.inputs);
    const std::vector<TensorId> outputs = filled(op.outputs);
    const std::int64_t axis = source_.attribute_of(op, "axis", 0);
    const bool is_folded = source_.tensor(outputs.front()).kind == TensorKind::constant;
    if (op.known_type() == "Concat" && inputs.size() != op.inputs.size() && !is_folded) {
      return add_as(inputs.size() == 1 ? "Identity" : "Concat", op, inputs, {{"axis", {axis}}});
    }
    if (op.known_type() == "Split" && outputs.size() != op.outputs.size()) {
      return add_as(outputs.size() == 1 ? "Identity" : "Split", op, {op.inputs[0]},
                    {{"axis", {axis}}, {"split", sizes_along(axis, outputs)}});
    }
    if (scatters_nothing(op)) return add_as("Identity", op, {op.inputs[0]}, {});
    note_copies(op.outputs,
                graph_.copy_operator(source_, op, copies_of(op.inputs), source_.results_of(op)));
  }

  Integers sizes_along(std::int64_t axis, const std::vector<TensorId>& parts) const {
    Integers sizes;
    for (const TensorId id : parts) {
      const Shape& shape = source_.tensor(id).shape;
      sizes.push_back(shape[normalise_axis(axis, shape.size())]);
    }
    return sizes;
  }

  // Puts another operator in the place of `op`, with its name and its results that are not empty.
  void add_as(std::string_view type_name, const Operator& op, const std::vector<TensorId>& inputs,
              const Attributes& attributes) {
    const std::vector<TensorId> outputs = filled(op.outputs);
    std::vector<std::string> names;
    names.reserve(outputs.size());
    for (const TensorId id : outputs) names.emplace_back(source_.name_of(id));
    note_copies(outputs, graph_.add_operator(source_.name_of(op), type_name, copies_of(inputs),
                                             names, attributes, notes_of(op, inputs)));
  }

  // A pinned strategy has an entry for each input, so it loses those of the inputs that are gone.
  OperatorNotes notes_of(const Operator& op, const std::vector<TensorId>& inputs) const {
    const OperatorNotes& notes = source_.notes_of(op);
    if (!notes.strategy || notes.strategy->size() != op.inputs.size()) return notes;
    std::vector<Shape> strategy;
    for (std::size_t i = 0; i < op.inputs.size(); ++i) {
      if (std::ranges::count(inputs, op.inputs[i]) > 0) strategy.push_back((*notes.strategy)[i]);
    }
    return {notes.scope, std::move(strategy)};
  }

  void note_copies(const auto& originals, const Operator& copy) {
    for (std::size_t i = 0; i < originals.size(); ++i) copies_[originals[i]] = copy.outputs[i];
  }

  const Graph& source_;
  Graph graph_;
  std::vector<TensorId> copies_;  // Of the source's tensors, or kNoTensor for those still to come.
};

}  // namespace

Graph without_empty_tensors(Graph graph) {
  if (!graph.has_tensor(has_no_elements)) return graph;
  return EmptyTensorRemover(graph).run();
}

}  // namespace shardwright
