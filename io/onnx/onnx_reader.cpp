#include "io/onnx/onnx_reader.h"

#include <fmt/format.h>

#include <unordered_set>

#include "io/graph/graph_chunks.h"
#include "io/onnx/onnx_inlining.h"
#include "io/onnx/onnx_nodes.h"
#include "io/onnx/onnx_parameters.h"
#include "model/import/masked_assignment.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

NamedTensor input_from(const std::string& name, const onnx::TypeProto& type,
                       DimensionBindings& dimensions) {
  const std::string user = fmt::format("input '{}'", name);
  const std::optional<Declarations::Entry> declared = declaration_from(type);
  if (!declared || std::ranges::any_of(declared->sizes, &std::string::empty)) {
    throw InputError(
        fmt::format("{} is not a tensor whose every dimension has a size or a name; {}", user,
                    "export the model with example inputs"));
  }
  NamedTensor tensor{name, {}, kFloat32, TensorKind::input};
  for (const auto& dimension : type.tensor_type().shape().dim()) {
    tensor.shape.push_back(dimension.has_dim_value()
                               ? dimension.dim_value()
                               : dimensions.size_of(dimension.dim_param(), user));
  }
  try {
    tensor.type = element_type_of_onnx_code(declared->type_code);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", user, error.what()));
  }
  return tensor;
}

// ONNX's types have no length for a sequence, so that is a dimension with the input's name.
void add_input_sequence(const std::string& name, const onnx::TypeProto& element_type,
                        DimensionBindings& dimensions, NamedGraph& graph) {
  NamedTensor element = input_from(name, element_type, dimensions);
  const std::optional<std::int64_t> length =
      dimensions.sizes().contains(name) ? dimensions.find(name) : std::nullopt;
  if (!length || *length > kLongestSequence) {
    throw InputError(
        fmt::format("input '{0}' is a sequence; give its length, of at most {1}, with --dim {0}=N",
                    name, kLongestSequence));
  }
  NamedGraph::Node node{name, "SequenceConstruct", {}, {name}, {}};
  for (std::int64_t i = 0; i < *length; ++i) {
    element.name = fmt::format("{}[{}]", name, i);
    graph.sources.push_back(element);
    node.inputs.push_back(element.name);
  }
  graph.nodes.push_back(std::move(node));
}

// An optional input is taken to be given.
void add_input(const onnx::ValueInfoProto& input, DimensionBindings& dimensions,
               NamedGraph& graph) {
  expect_text(input.name());
  const onnx::TypeProto& type =
      input.type().has_optional_type() ? input.type().optional_type().elem_type() : input.type();
  if (type.has_sequence_type()) {
    return add_input_sequence(input.name(), type.sequence_type().elem_type(), dimensions, graph);
  }
  graph.sources.push_back(input_from(input.name(), type, dimensions));
}

// Exporters are careless with the names of sizes, so only a shape without any is checked.
void declare(const onnx::ValueInfoProto& value, DimensionBindings& dimensions, NamedGraph& graph) {
  std::optional<Declarations::Entry> entry = declaration_from(value.type());
  if (!entry) return;
  Shape shape;
  for (const auto& dimension : value.type().tensor_type().shape().dim()) {
    if (dimension.has_dim_value() && dimension.dim_value() >= 0) {
      shape.push_back(dimension.dim_value());
    } else {
      dimensions.find(dimension.dim_param());  // A --dim may be meant for this name alone.
    }
  }
  if (shape.size() == entry->sizes.size()) graph.declarations.require(value.name(), shape);
  graph.declarations.add(value.name(), std::move(*entry));
}

// Old files list their initializers among the inputs.
void drop_initializers_from_inputs(const NamedTensorList& initializers, OnnxModel& model) {
  auto& inputs = *model.graph.mutable_input();
  std::unordered_set<std::string> fed;
  for (const onnx::ValueInfoProto& input : inputs) fed.insert(input.name());
  for (const NamedTensor& initializer : initializers) fed.erase(initializer.name);
  const auto is_initializer = [&](const auto& input) { return !fed.contains(input.name()); };
  inputs.erase(std::remove_if(inputs.begin(), inputs.end(), is_initializer), inputs.end());
}

class OnnxReader {
 public:
  OnnxReader(OnnxModel model, DimensionBindings& dimensions, const Communicator& ranks)
      : model_(std::move(model)), dimensions_(dimensions), ranks_(ranks) {}

  NamedGraph run() {
    add_initializers();
    drop_initializers_from_inputs(graph_.sources, model_);
    add_nodes();
    add_declarations_and_outputs();
    rewrite_masked_assignments(graph_);
    settle_parameters(graph_);
    for (const auto& input : model_.graph.input()) add_input(input, dimensions_, graph_);
    for (const auto& [name, size] : dimensions_.sizes()) graph_.declarations.bind(name, size);
    for (const auto& [name, size] : dimensions_.found()) graph_.declarations.bind(name, size);
    return std::move(graph_);
  }

 private:
  void read_list(const MessageList& list, const ChunkReader& read) {
    read_chunks(list.chunk_count(), read, ranks_, dimensions_, graph_);
  }

  void add_initializers() {
    const bool has_external_weights = ranks_.any(model_.has_external_weights);
    read_list(model_.initializers, [&](std::size_t chunk, DimensionBindings&, NamedGraph& part) {
      for (const auto& weight : model_.initializers.chunk<onnx::TensorProto>(chunk)) {
        part.sources.push_back(initializer_from(weight, weight.name(), has_external_weights));
      }
    });
    for (const onnx::SparseTensorProto& weight : model_.graph.sparse_initializer()) {
      graph_.sources.push_back(initializer_from(weight, weight.values().name()));
    }
  }

  void add_nodes() {
    if (ranks_.any(model_.has_subgraphs) || !model_.functions.empty()) {
      model_.nodes.gather(ranks_);
      return add_inlined_nodes(model_, graph_);
    }
    read_list(model_.nodes, [&](std::size_t chunk, DimensionBindings&, NamedGraph& part) {
      add_chunk_of_nodes(model_, chunk, part);
    });
  }

  void add_declarations_and_outputs() {
    const auto read = [&](std::size_t chunk, DimensionBindings& dimensions, NamedGraph& part) {
      for (const auto& value : model_.value_info.chunk<onnx::ValueInfoProto>(chunk)) {
        declare(value, dimensions, part);
      }
    };
    read_list(model_.value_info, read);
    for (const onnx::ValueInfoProto& output : model_.graph.output()) {
      declare(output, dimensions_, graph_);
      graph_.outputs.push_back(output.name());
    }
  }

  OnnxModel model_;
  DimensionBindings& dimensions_;
  const Communicator& ranks_;
  NamedGraph graph_;
};

}  // namespace

NamedGraph read_onnx(OnnxModel model, DimensionBindings& dimensions, const Communicator& ranks) {
  return OnnxReader(std::move(model), dimensions, ranks).run();
}

}  // namespace shardwright
