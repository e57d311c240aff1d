#include "io/onnx/onnx_inlining.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "io/onnx/onnx_nodes.h"
#include "io/onnx/onnx_parameters.h"
#include "model/import/unique_names.h"

namespace shardwright {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

constexpr std::size_t kDeepestCall = 64;

// Resolves tensor and attribute names within the model's graph, one call of a function, or a
// subgraph.
struct Scope {
  std::int64_t opset = 0;
  std::string prefix = {};  // Empty in the model's graph, whose names stay as they are.
  std::string module_path = {};
  std::unordered_map<std::string, std::string> tensors = {};
  AttributeProtos arguments = {};
  const Scope* outer = nullptr;  // For a subgraph: the scope around it.

  std::string tensor(const std::string& name) const {
    if (prefix.empty() || name.empty()) return name;
    if (const auto entry = tensors.find(name); entry != tensors.end()) return entry->second;
    return outer != nullptr ? outer->tensor(name) : prefix + name;
  }
};

std::string type_name_of(const std::string& domain, const std::string& name) {
  return is_standard_domain(domain) ? name : fmt::format("{}.{}", domain, name);
}

std::string name_of(const onnx::NodeProto& proto) {
  if (!proto.name().empty()) return proto.name();
  const auto named = std::ranges::find_if_not(proto.output(), &std::string::empty);
  return named == proto.output().end() ? proto.op_type() : *named;
}

// A node's attributes, with references to the calling node's resolved. If the caller omits a
// referenced attribute, the node's is omitted too.
AttributeProtos attributes_in(const Scope& scope, const onnx::NodeProto& proto) {
  AttributeProtos attributes;
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    if (attribute.ref_attr_name().empty()) {
      attributes[attribute.name()] = &attribute;
    } else if (scope.arguments.contains(attribute.ref_attr_name())) {
      attributes[attribute.name()] = scope.arguments.at(attribute.ref_attr_name());
    }
  }
  return attributes;
}

[[noreturn]] void reject(const NamedGraph::Node& node, std::string_view complaint) {
  throw InputError(fmt::format("operator '{}' ({}): {}", node.name, node.type_name, complaint));
}

// Appends the names that a subgraph reads, but does not define.
void add_captures(const NamedGraph& body, std::vector<std::string>& captures) {
  std::unordered_set<std::string> known(body.inputs.begin(), body.inputs.end());
  for (const NamedTensor& source : body.sources) known.insert(source.name);
  for (const NamedGraph::Node& node : body.nodes) {
    known.insert(node.outputs.begin(), node.outputs.end());
  }
  const auto note = [&](const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (!name.empty() && known.insert(name).second) captures.push_back(name);
    }
  };
  for (const NamedGraph::Node& node : body.nodes) {
    note(node.inputs);
    note(node.captures);
  }
  note(body.outputs);
}

class Inliner {
 public:
  Inliner(const OnnxModel& model, NamedGraph& graph) : model_(model), graph_(graph) {
    for (const OnnxFunction& function : model.functions) {
      const std::string name = type_name_of(function.proto.domain(), function.proto.name());
      if (find_operator_type(name) == nullptr) functions_[name] = &function;
    }
  }

  void reserve_names() {
    for (const auto& input : model_.graph.input()) tensor_names_.reserve(input.name());
    for (const NamedTensor& weight : graph_.sources) tensor_names_.reserve(weight.name);
    for (std::size_t chunk = 0; chunk < model_.nodes.chunk_count(); ++chunk) {
      for (const onnx::NodeProto& node : model_.nodes.chunk<onnx::NodeProto>(chunk)) {
        node_names_.reserve(name_of(node));
        for (const std::string& output : node.output()) tensor_names_.reserve(output);
      }
    }
  }

  void add_chunk(std::size_t chunk) {
    const Scope scope{model_.opset};
    for (const onnx::NodeProto& proto : model_.nodes.chunk<onnx::NodeProto>(chunk)) {
      add_node(proto, scope, graph_);
    }
  }

 private:
  NamedGraph subgraph_from(const onnx::GraphProto& proto, Scope scope) {
    NamedGraph graph;
    add_initializers(proto, scope, graph);
    for (const onnx::ValueInfoProto& input : proto.input()) {
      // Old files list their initializers among the inputs.
      if (scope.tensors.contains(input.name())) continue;
      define(input.name(), scope);
      graph.inputs.push_back(scope.tensor(input.name()));
    }
    add_nodes(proto.node(), scope, graph);
    for (const onnx::ValueInfoProto& value : proto.value_info()) declare(value, scope);
    for (const onnx::ValueInfoProto& output : proto.output()) {
      declare(output, scope);
      graph.outputs.push_back(scope.tensor(output.name()));
    }
    return graph;
  }

  void add_initializers(const onnx::GraphProto& proto, Scope& scope, NamedGraph& graph) {
    const bool has_external_weights = std::ranges::any_of(proto.initializer(), is_external);
    for (const onnx::TensorProto& weight : proto.initializer()) {
      define(weight.name(), scope);
      graph.sources.push_back(
          initializer_from(weight, scope.tensor(weight.name()), has_external_weights));
    }
    for (const onnx::SparseTensorProto& weight : proto.sparse_initializer()) {
      define(weight.values().name(), scope);
      graph.sources.push_back(initializer_from(weight, scope.tensor(weight.values().name())));
    }
  }

  void define(const std::string& name, Scope& scope) {
    if (name.empty() || scope.tensors.contains(name)) return;
    expect_text(name);
    scope.tensors[name] = tensor_names_.like(scope.prefix + name);
  }

  void declare(const onnx::ValueInfoProto& value, const Scope& scope) {
    if (auto entry = declaration_from(value.type())) {
      graph_.declarations.add(scope.tensor(value.name()), std::move(*entry));
    }
  }

  void add_nodes(const Nodes& protos, Scope& scope, NamedGraph& graph) {
    for (const onnx::NodeProto& proto : protos) {
      for (const std::string& output : proto.output()) define(output, scope);
    }
    for (const onnx::NodeProto& proto : protos) add_node(proto, scope, graph);
  }

  void add_node(const onnx::NodeProto& proto, const Scope& scope, NamedGraph& graph) {
    NamedGraph::Node node = outline_of(proto, scope);
    const AttributeProtos attributes = attributes_in(scope, proto);
    if (const auto function = functions_.find(node.type_name); function != functions_.end()) {
      add_call(node, *function->second, attributes, scope.opset, graph);
    } else if (node.type_name == "Constant") {
      graph.sources.push_back(constant_of(node, attributes));
    } else {
      add_bodies(attributes, scope, node);
      graph.nodes.push_back(with_attributes(std::move(node), attributes, scope.opset));
    }
  }

  NamedGraph::Node outline_of(const onnx::NodeProto& proto, const Scope& scope) {
    NamedGraph::Node node{
        name_of(proto), type_name_of(proto.domain(), proto.op_type()), {}, {}, {}};
    if (!scope.prefix.empty()) {
      node.name = node_names_.like(scope.prefix + node.name);
      if (++inlined_count_ > kMostExpandedNodes) {
        reject(node, "the model's functions expand to over a million operators; plan a part of it");
      }
    }
    for (const std::string& input : proto.input()) node.inputs.push_back(scope.tensor(input));
    for (const std::string& output : proto.output()) node.outputs.push_back(scope.tensor(output));
    while (!node.outputs.empty() && node.outputs.back().empty()) node.outputs.pop_back();
    expect_text(node.name);
    expect_text(node.type_name);
    std::ranges::for_each(node.outputs, expect_text);
    // In a function's body, the caller's module path wins, since only it names the layer.
    node.notes.scope = scope.module_path.empty() ? proto.doc_string() : scope.module_path;
    return node;
  }

  static NamedTensor constant_of(const NamedGraph::Node& node, const AttributeProtos& attributes) {
    if (node.outputs.size() != 1) reject(node, "it needs exactly one output; export it again");
    try {
      return constant_from(attributes, node.outputs[0]);
    } catch (const InputError& error) {
      reject(node, error.what());
    }
  }

  static NamedGraph::Node with_attributes(NamedGraph::Node node, const AttributeProtos& attributes,
                                          std::int64_t opset) {
    try {
      node.attributes = attributes_from(node.type_name, attributes, opset);
    } catch (const InputError& error) {
      reject(node, error.what());
    }
    return node;
  }

  // An unknown operator's subgraphs are not read. It gets an empty one, and is refused if it is
  // ever reached.
  void add_bodies(const AttributeProtos& attributes, const Scope& scope, NamedGraph::Node& node) {
    const std::string& type = node.type_name;
    if (type == "If") {
      add_body("then_branch", attributes, scope, node);
      add_body("else_branch", attributes, scope, node);
    } else if (type == "Loop" || type == "Scan" || type == "SequenceMap") {
      add_body("body", attributes, scope, node);
    } else if (std::ranges::any_of(attributes, [](auto& entry) { return entry.second->has_g(); })) {
      node.bodies.push_back(std::make_shared<NamedGraph>());
    }
  }

  void add_body(const std::string& name, const AttributeProtos& attributes, const Scope& scope,
                NamedGraph::Node& node) {
    if (!attributes.contains(name)) reject(node, fmt::format("'{}' is missing; add it", name));
    descend(node);
    node.bodies.push_back(std::make_shared<NamedGraph>(subgraph_from(
        attributes.at(name)->g(),
        {scope.opset, node.name + "/", node.notes.scope, {}, scope.arguments, &scope})));
    --depth_;
    add_captures(*node.bodies.back(), node.captures);
  }

  void descend(const NamedGraph::Node& node) {
    if (++depth_ <= kDeepestCall) return;
    // The node's name lists every call that leads to it, so only the outermost is reported.
    reject({node.name.substr(0, node.name.find('/', 1)), node.type_name, {}, {}, {}},
           fmt::format("calls and subgraphs nest more than {} deep; remove the recursion",
                       kDeepestCall));
  }

  void add_call(const NamedGraph::Node& call, const OnnxFunction& function,
                const AttributeProtos& arguments, std::int64_t opset, NamedGraph& graph) {
    const onnx::FunctionProto& proto = function.proto;
    if (std::ssize(call.inputs) > proto.input_size() ||
        std::ssize(call.outputs) > proto.output_size()) {
      reject(call, "it has more inputs or outputs than its function; correct the graph");
    }
    Scope scope{opset, call.name + "/", call.notes.scope, {}, arguments};
    for (const onnx::OperatorSetIdProto& imported : proto.opset_import()) {
      if (is_standard_domain(imported.domain())) scope.opset = imported.version();
    }
    for (const onnx::AttributeProto& value : function.defaults) {
      scope.arguments.try_emplace(value.name(), &value);
    }
    for (int i = 0; i < proto.input_size(); ++i) {
      scope.tensors[proto.input(i)] = i < std::ssize(call.inputs) ? call.inputs[i] : "";
    }
    connect_outputs(call, proto, scope, graph);
    descend(call);
    add_nodes(proto.node(), scope, graph);
    --depth_;
    for (const onnx::ValueInfoProto& value : function.value_info) declare(value, scope);
  }

  // The body writes straight to the call's outputs, unless it returns an input or one tensor twice.
  void connect_outputs(const NamedGraph::Node& call, const onnx::FunctionProto& function,
                       Scope& scope, NamedGraph& graph) {
    for (int i = 0; i < std::ssize(call.outputs); ++i) {
      const std::string& output = call.outputs[i];
      if (output.empty() || scope.tensors.try_emplace(function.output(i), output).second) continue;
      graph.nodes.push_back({node_names_.like(scope.prefix + function.output(i)),
                             "Identity",
                             {scope.tensor(function.output(i))},
                             {output},
                             {},
                             {},
                             call.notes});
    }
  }

  const OnnxModel& model_;
  NamedGraph& graph_;
  std::unordered_map<std::string, const OnnxFunction*> functions_;
  UniqueNames tensor_names_;
  UniqueNames node_names_;
  std::size_t depth_ = 0;
  std::int64_t inlined_count_ = 0;
};

}  // namespace

void add_inlined_nodes(const OnnxModel& model, NamedGraph& graph) {
  Inliner inliner(model, graph);
  inliner.reserve_names();
  for (std::size_t chunk = 0; chunk < model.nodes.chunk_count(); ++chunk) inliner.add_chunk(chunk);
}

void add_chunk_of_nodes(const OnnxModel& model, std::size_t chunk, NamedGraph& graph) {
  Inliner(model, graph).add_chunk(chunk);
}

}  // namespace shardwright
