#include "io/graph/graph_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/graph/graph_chunks.h"

namespace shardwright {
namespace {

Shape read_shape(const JsonField& field, const std::string& tensor, DimensionBindings& dimensions) {
  Shape shape;
  for (const JsonField& size : field.elements()) {
    shape.push_back(size.value().is_string()
                        ? dimensions.size_of(size.text(), fmt::format("'{}'", tensor))
                        : size.count());
  }
  return shape;
}

auto read_word(const JsonField& field, const auto& look_up) {
  const std::string word = field.text();
  try {
    return look_up(word);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", field.path(), error.what()));
  }
}

ElementType read_type(const JsonField& field) { return read_word(field, element_type_named); }

std::string read_name(const JsonField& field) {
  if (field.text().empty()) field.reject("a name");
  return field.text();
}

// A misspelt key would otherwise be passed over, and give a plan for another graph.
void expect_keys(const JsonField& field, std::initializer_list<std::string_view> keys) {
  for (const auto& member : field.members()) {
    if (member.first == "note" || std::ranges::count(keys, member.first) > 0) continue;
    throw InputError(fmt::format("{} is not a known field; use {} or note", member.second.path(),
                                 fmt::join(keys.begin(), keys.end(), ", ")));
  }
}

NamedTensor read_tensor(const JsonField& field, DimensionBindings& dimensions) {
  expect_keys(field, {"name", "shape", "dtype", "parameter", "frozen", "constant", "causal_mask",
                      "window"});
  NamedTensor tensor{read_name(field["name"]), {}, kFloat32, TensorKind::input};
  tensor.shape = read_shape(field["shape"], tensor.name, dimensions);
  if (const auto type = field.find("dtype")) tensor.type = read_type(*type);
  const auto is = [&](std::string_view key) { return field.find(key) && field[key].flag(); };
  tensor.is_causal_mask = is("causal_mask");
  if (const auto window = field.find("window")) {
    if (!tensor.is_causal_mask) window->reject("absent unless causal_mask is true");
    tensor.window = window->positive_integer();
  }
  if (is("constant") || tensor.is_causal_mask) tensor.kind = TensorKind::constant;
  tensor.is_frozen = is("frozen");
  if (tensor.is_frozen && !is("parameter"))
    field["frozen"].reject("false unless parameter is true");
  if (!is("parameter")) return tensor;
  if (tensor.kind == TensorKind::constant) field["parameter"].reject("false for a constant");
  tensor.kind = TensorKind::parameter;
  return tensor;
}

Integers read_integers(std::string_view name, const JsonField& field) {
  if (field.value().is_bool()) return {field.flag() ? 1 : 0};
  if (field.value().is_array()) return field.integers();
  if (name == "auto_pad" || name == "pad_mode") return {read_word(field, padding_code)};
  return {name == "to" && field.value().is_string() ? read_type(field).onnx_code : field.integer()};
}

void read_attribute(const std::string& name, const JsonField& field, Attributes& attributes) {
  constexpr std::array kTexts{"coordinate_transformation_mode", "direction", "equation",
                              "keep_aspect_ratio_policy",       "reduction", "update_rule"};
  if (std::ranges::count(kTexts, name) > 0) return attributes.set_text(name, field.text());
  if (name != "scales") return attributes.set(name, read_integers(name, field));
  Reals scales;
  for (const JsonField& scale : field.elements()) scales.push_back(scale.number());
  attributes.set_reals(name, std::move(scales));
}

void read_attributes(const JsonField& field, NamedGraph::Node& node) {
  // These attributes affect no shape or layout, so they are accepted and ignored.
  constexpr std::array kHarmless{"alpha",
                                 "approximate",
                                 "begin_params_axis",
                                 "beta",
                                 "count_include_pad",
                                 "epsilon",
                                 "exclusive",
                                 "fmod",
                                 "gamma",
                                 "interleaved",
                                 "is_training",
                                 "keep_prob",
                                 "largest",
                                 "max",
                                 "min",
                                 "mode",
                                 "momentum",
                                 "nearest_mode",
                                 "p",
                                 "ratio",
                                 "reverse",
                                 "scale",
                                 "select_last_index",
                                 "softcap",
                                 "sorted",
                                 "stash_type",
                                 "tolerance",
                                 "training_mode"};
  for (const auto& [name, value] : field.members()) {
    if (name == "mode" && value.value().is_string()) node.attributes.set_text(name, value.text());
    if (std::ranges::count(kHarmless, name) > 0) continue;
    read_attribute(name, value, node.attributes);
    node.deliberate_attributes.push_back(name);
  }
}

// The result's declared shape and type double as the target of a Reshape, an Expand or a Cast.
NamedGraph::Node read_operator(const JsonField& field, DimensionBindings& dimensions,
                               NamedGraph& graph) {
  expect_keys(
      field, {"name", "type", "inputs", "outputs", "attrs", "shape", "dtype", "strategy", "scope"});
  NamedGraph::Node node{
      read_name(field["name"]), field["type"].text(), field["inputs"].texts(), {}, {}};
  const auto outputs = field.find("outputs");
  node.outputs = outputs ? outputs->texts() : std::vector{node.name};
  if (const auto type = field.find("dtype")) {
    node.attributes.set("to", {read_type(*type).onnx_code});
  }
  if (const auto declared = field.find("shape"); declared && !node.outputs.empty()) {
    const Shape shape = read_shape(*declared, node.name, dimensions);
    node.attributes.set("shape", shape);
    graph.declarations.require(node.outputs.front(), shape);
    Declarations::Entry entry{{}, field.find("dtype") ? read_type(field["dtype"]).onnx_code : 0};
    for (const std::int64_t size : shape) entry.sizes.push_back(std::to_string(size));
    graph.declarations.add(node.outputs.front(), std::move(entry));
  }
  if (const auto attributes = field.find("attrs")) read_attributes(*attributes, node);
  if (const auto scope = field.find("scope")) node.notes.scope = scope->text();
  if (const auto strategy = field.find("strategy")) {
    std::vector<Shape>& cuts = node.notes.strategy.emplace();
    for (const JsonField& input : strategy->elements()) cuts.push_back(input.integers());
  }
  return node;
}

void add_tensor(const JsonField& field, DimensionBindings& dimensions, NamedGraph& graph) {
  graph.sources.push_back(read_tensor(field, dimensions));
}

void add_operator(const JsonField& field, DimensionBindings& dimensions, NamedGraph& graph) {
  graph.nodes.push_back(read_operator(field, dimensions, graph));
}

}  // namespace

NamedGraph read_graph_json(const JsonDocument& document, DimensionBindings& dimensions,
                           const Communicator& ranks) {
  NamedGraph graph;
  const auto read_list = [&](std::string_view key, const auto& add) {
    const JsonList& list = document.list(key);
    const auto read = [&](std::size_t chunk, DimensionBindings& bindings, NamedGraph& part) {
      list.for_each_in_chunk(key, chunk,
                             [&](const JsonField& entry) { add(entry, bindings, part); });
    };
    read_chunks(chunk_count_of(list.size), read, ranks, dimensions, graph);
  };
  read_list("tensors", add_tensor);
  read_list("operators", add_operator);
  if (const auto outputs = JsonField(document.outline).find("outputs"))
    graph.outputs = outputs->texts();
  return graph;
}

}  // namespace shardwright
