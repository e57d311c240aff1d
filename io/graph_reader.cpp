#include "io/graph_reader.h"

#include <fmt/format.h>

namespace shardwright {
namespace {

Shape read_shape(const JsonField& field, const std::string& tensor, DimensionBindings& dimensions) {
  Shape shape;
  for (const JsonField& size : field.elements()) {
    shape.push_back(size.value().is_string()
                        ? dimensions.size_of(size.text(), fmt::format("'{}'", tensor))
                        : size.positive_integer());
  }
  return shape;
}

ElementType read_type(const JsonField& field) {
  const std::string name = field.text();
  try {
    return element_type_named(name);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", field.path(), error.what()));
  }
}

std::string read_name(const JsonField& field) {
  if (field.text().empty()) field.reject("a name");
  return field.text();
}

Tensor read_tensor(const JsonField& field, DimensionBindings& dimensions) {
  Tensor tensor{read_name(field["name"]), {}, kFloat32, TensorKind::input};
  tensor.shape = read_shape(field["shape"], tensor.name, dimensions);
  if (const auto type = field.find("dtype")) tensor.type = read_type(*type);
  const auto parameter = field.find("parameter");
  if (parameter && parameter->flag()) tensor.kind = TensorKind::parameter;
  return tensor;
}

Attributes read_attributes(const JsonField& field) {
  // These bear on no shape or layout, and so may be any number.
  constexpr std::array kReal{"alpha", "beta", "epsilon", "max", "min", "momentum", "scale"};
  Attributes attributes;
  for (const auto& [name, value] : field.members()) {
    if (value.value().is_bool()) {
      attributes[name] = {value.flag() ? 1 : 0};
    } else if (value.value().is_array()) {
      attributes[name] = value.integers();
    } else if (value.value().is_number() && std::ranges::find(kReal, name) == kReal.end()) {
      attributes[name] = {value.integer()};
    } else if (name == "to") {
      attributes[name] = {read_type(value).onnx_code};
    } else if (!value.value().is_number() && name != "approximate") {
      value.reject("a number, a list of whole numbers, true or false");
    }
  }
  return attributes;
}

// The result's declared shape and type double as the target of a Reshape, an Expand or a Cast.
void read_operator(const JsonField& field, DimensionBindings& dimensions, NamedGraph& graph) {
  NamedGraph::Node node{
      read_name(field["name"]), field["type"].text(), field["inputs"].texts(), {}, {}};
  const auto outputs = field.find("outputs");
  node.outputs = outputs ? outputs->texts() : std::vector{node.name};
  if (const auto attributes = field.find("attrs")) node.attributes = read_attributes(*attributes);
  if (const auto type = field.find("dtype")) {
    node.attributes.try_emplace("to", Integers{read_type(*type).onnx_code});
  }
  if (const auto declared = field.find("shape"); declared && !node.outputs.empty()) {
    const Shape shape = read_shape(*declared, node.name, dimensions);
    node.attributes.try_emplace("shape", shape);
    graph.declared_shapes[node.outputs.front()] = shape;
  }
  graph.nodes.push_back(std::move(node));
}

}  // namespace

NamedGraph read_graph_json(const JsonField& document, DimensionBindings& dimensions) {
  NamedGraph graph;
  for (const JsonField& tensor : document["tensors"].elements()) {
    graph.sources.push_back(read_tensor(tensor, dimensions));
  }
  for (const JsonField& op : document["operators"].elements()) read_operator(op, dimensions, graph);
  if (const auto outputs = document.find("outputs")) graph.outputs = outputs->texts();
  return graph;
}

}  // namespace shardwright
