#include "io/onnx/onnx_reader.h"

#include <fmt/format.h>

#include <unordered_set>

#include "io/json/json.h"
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
  const onnx::TypeProto& type =
      input.type().has_optional_type() ? input.type().optional_type().elem_type() : input.type();
  if (type.has_sequence_type()) {
    return add_input_sequence(input.name(), type.sequence_type().elem_type(), dimensions, graph);
  }
  graph.sources.push_back(input_from(input.name(), type, dimensions));
}

// Exporters are careless with the names of sizes, so only a shape without any is checked.
void note_shape(const onnx::ValueInfoProto& value, DimensionBindings& dimensions,
                NamedGraph& graph) {
  const onnx::TypeProto::Tensor& type = value.type().tensor_type();
  Shape shape;
  for (const auto& dimension : type.shape().dim()) {
    if (dimension.has_dim_value() && dimension.dim_value() >= 0) {
      shape.push_back(dimension.dim_value());
    } else if (const std::optional<std::int64_t> size = dimensions.find(dimension.dim_param())) {
      graph.declarations.bind(dimension.dim_param(), *size);
    }
  }
  if (type.has_shape() && std::ssize(shape) == type.shape().dim_size()) {
    graph.declarations.require(value.name(), std::move(shape));
  }
}

// Old files list their initializers among the inputs.
void drop_initializers_from_inputs(OnnxModel& model) {
  auto& inputs = *model.graph.mutable_input();
  std::unordered_set<std::string> fed;
  for (const onnx::ValueInfoProto& input : inputs) fed.insert(input.name());
  for (const onnx::TensorProto& proto : model.initializers) fed.erase(proto.name());
  for (const auto& proto : model.graph.sparse_initializer()) fed.erase(proto.values().name());
  const auto is_initializer = [&](const auto& input) { return !fed.contains(input.name()); };
  inputs.erase(std::remove_if(inputs.begin(), inputs.end(), is_initializer), inputs.end());
}

// Names go into the plan, which is JSON.
void expect_text_names(const NamedGraph& graph) {
  const auto expect_text = [](const std::string& name) {
    if (!is_utf8(name)) {
      throw InputError(fmt::format("the name '{}' is not UTF-8; rename it", name));
    }
  };
  for (const NamedTensor& source : graph.sources) expect_text(source.name);
  for (const NamedGraph::Node& node : graph.nodes) {
    expect_text(node.name);
    expect_text(node.type_name);
    for (const auto& body : node.bodies) expect_text_names(*body);
    std::ranges::for_each(node.outputs, expect_text);
  }
  std::ranges::for_each(graph.inputs, expect_text);
}

}  // namespace

NamedGraph read_onnx(InputFile& file, DimensionBindings& dimensions, const SizeCheck& expect_room) {
  OnnxModel model = parse_onnx_without_weights(file);
  expect_room(model.nodes.size());
  NamedGraph graph = inline_functions(model);
  drop_initializers_from_inputs(model);
  rewrite_masked_assignments(graph);
  settle_parameters(graph);
  for (const onnx::ValueInfoProto& input : model.graph.input()) {
    add_input(input, dimensions, graph);
  }
  for (const auto& [name, size] : dimensions.sizes()) graph.declarations.bind(name, size);
  for (const auto& value : model.value_info) note_shape(value, dimensions, graph);
  for (const auto& output : model.graph.output()) note_shape(output, dimensions, graph);
  expect_text_names(graph);
  return graph;
}

}  // namespace shardwright
