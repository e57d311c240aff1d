#include "model/import/named_graph.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>

#include "model/import/tensor_lists.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

using Node = NamedGraph::Node;

auto naming_node(const Node& node, const auto& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("operator '{}' ({}): {}", node.name, node.type_name, error.what()));
  }
}

void expect_attributes_used(const Node& node) {
  for (const std::string& attribute : node.deliberate_attributes) {
    if (node.attributes.was_found(attribute)) continue;
    throw InputError(fmt::format(
        "operator '{}' ({}) has no attribute '{}'; use ONNX's name for it, or remove it", node.name,
        node.type_name, attribute));
  }
}

class Linker {
 public:
  explicit Linker(NamedGraph named) : named_(std::move(named)) {}

  Graph run() {
    if (named_.nodes.empty()) {
      throw InputError("the graph has no operators; there is nothing to plan");
    }
    take_in(named_);
    for (std::size_t node = 0; node < nodes_.size(); ++node) add_with_ancestors(node);
    add_outputs();
    return std::move(graph_);
  }

 private:
  enum class State : std::uint8_t { waiting, on_path, added };
  struct Visit {
    std::size_t node = 0;
    std::size_t next_input = 0;
  };

  void expect_new(const std::string& name) const {
    if (tensors_.contains(name) || producers_.contains(name)) {
      throw InputError(fmt::format("two tensors are named '{}'; rename one", name));
    }
  }

  void take_in(NamedGraph& part) {
    for (Tensor& source : part.sources) {
      expect_new(source.name);
      const std::string name = source.name;
      tensors_[name] = graph_.add_tensor(std::move(source));
    }
    for (Node& node : part.nodes) {
      for (const std::string& output : node.outputs) {
        if (output.empty()) continue;
        expect_new(output);
        producers_[output] = nodes_.size();
      }
      nodes_.push_back(std::move(node));
      states_.push_back(State::waiting);
    }
  }

  // Depth first, on a stack of our own: a chain may be a million operators long.
  void add_with_ancestors(std::size_t root) {
    if (states_[root] == State::added) return;
    std::vector<Visit> path{{root}};
    while (!path.empty()) {
      Node& node = nodes_[path.back().node];
      states_[path.back().node] = State::on_path;
      if (path.back().next_input == node.inputs.size()) {
        add(node);
        states_[path.back().node] = State::added;
        path.pop_back();
        continue;
      }
      // An input is checked again after its producer has been added, since adding an If only makes
      // its branch the new producer.
      const std::string& input = node.inputs[path.back().next_input];
      if (input.empty() || tensors_.contains(input) || lists_.contains(input)) {
        ++path.back().next_input;
        continue;
      }
      const auto producer = producers_.find(input);
      if (producer == producers_.end()) {
        throw InputError(fmt::format("operator '{}' reads '{}', which nothing defines; {}",
                                     node.name, input, "define it or correct the name"));
      }
      if (states_[producer->second] == State::on_path) reject_cycle(path, producer->second);
      path.push_back({producer->second});
    }
  }

  [[noreturn]] void reject_cycle(const std::vector<Visit>& path, std::size_t start) const {
    constexpr std::size_t kMostNames = 8;
    std::vector<std::string_view> names;
    for (auto visit = std::ranges::find(path, start, &Visit::node); visit != path.end(); ++visit) {
      names.push_back(nodes_[visit->node].name);
    }
    if (names.size() > kMostNames) {
      names.resize(kMostNames);
      names.back() = "...";
    }
    throw InputError(
        fmt::format("the graph has a cycle: '{}' reads '{}'; remove one of these inputs",
                    fmt::join(names, "' reads '"), names.front()));
  }

  void add(Node& node) {
    if (node.type_name == kCrossEntropy) {
      throw InputError(
          fmt::format("operator '{}': the type {} is that of the loss which training appends; "
                      "remove it, or use SoftmaxCrossEntropyLoss",
                      node.name, node.type_name));
    }
    if (!node.bodies.empty()) return naming_node(node, [&] { take_branch(node); });
    if (node.type_name == "SplitToSequence") {
      node = naming_node(node, [&] { return lists_.as_split(node, call_of(node)); });
      for (const std::string& part : node.outputs) expect_new(part);
    } else if (node.type_name == "SequenceAt" && !node.inputs.empty() &&
               lists_.contains(node.inputs[0])) {
      node = naming_node(node, [&] { return lists_.as_view(node, call_of(node)); });
    }
    for (const TensorId id : add_operator(node).outputs) {
      const Tensor& result = graph_.tensors()[id];
      tensors_[result.name] = id;
      expect_declared_shape(node, result);
      named_.declarations.learn_from(result);
    }
  }

  Call call_of(const Node& node) const {
    Call call{{}, node.attributes, node.outputs.size()};
    for (const std::string& name : node.inputs) {
      const auto tensor = tensors_.find(name);
      call.inputs.push_back(tensor == tensors_.end() ? nullptr : &graph_.tensors()[tensor->second]);
    }
    return call;
  }

  void take_branch(Node& node) {
    if (node.type_name != "If" || node.bodies.size() != 2) {
      throw InputError(
          "control flow cannot be planned; export the model with its loops unrolled, or export the "
          "body as a model of its own");
    }
    const Tensor& condition = call_of(node).input(0);
    if (!condition.values || condition.values->size() != 1) {
      throw InputError(fmt::format(
          "its condition '{}' is not known before the model runs; export the model by tracing, "
          "which keeps one branch, or export each branch as a model of its own",
          condition.name));
    }
    NamedGraph& branch = node.bodies[condition.values->front() != 0 ? 0 : 1];
    if (branch.outputs.size() != node.outputs.size()) {
      throw InputError("it and its branch differ in their number of outputs; correct the graph");
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      producers_.erase(node.outputs[i]);
      const std::string name =
          i == 0 ? node.name : fmt::format("{}/{}", node.name, node.outputs[i]);
      branch.nodes.push_back(
          {name, "Identity", {branch.outputs[i]}, {node.outputs[i]}, {}, {}, node.notes});
    }
    take_in(branch);
  }

  std::vector<TensorId> inputs_of(const Node& node) const {
    std::vector<TensorId> inputs;
    for (const std::string& name : node.inputs) {
      if (lists_.contains(name)) {
        throw InputError(fmt::format(
            "operator '{}' ({}) reads the sequence '{}', which only a SequenceAt can; export the "
            "model with static shapes",
            node.name, node.type_name, name));
      }
      inputs.push_back(name.empty() ? kNoTensor : tensors_.at(name));
    }
    return inputs;
  }

  // Adds an operator by its rule if that can infer the shapes, and otherwise with the shapes that
  // the file declares.
  const Operator& add_operator(Node& node) {
    const std::vector<TensorId> inputs = inputs_of(node);
    if (find_operator_type(node.type_name) == nullptr && has_declared_results(node)) {
      return add_as_declared(node, inputs);
    }
    try {
      return add_by_rule(node, inputs);
    } catch (const UnknownValues&) {
      if (!has_declared_results(node)) throw;
    }
    if (node.type_name != "Reshape" && node.type_name != "Expand") {
      return add_as_declared(node, inputs);
    }
    node.attributes.set("shape", *named_.declarations.shape_of(node.outputs[0]));
    return add_by_rule(node, inputs);
  }

  const Operator& add_by_rule(const Node& node, const std::vector<TensorId>& inputs) {
    const Operator& op = graph_.add_operator(node.name, node.type_name, inputs, node.outputs,
                                             node.attributes, node.notes);
    expect_attributes_used(node);
    return op;
  }

  bool has_declared_results(const Node& node) const {
    const auto is_settled = [&](const std::string& name) {
      return name.empty() || named_.declarations.shape_of(name);
    };
    return !std::ranges::all_of(node.outputs, &std::string::empty) &&
           std::ranges::all_of(node.outputs, is_settled);
  }

  const Operator& add_as_declared(const Node& node, const std::vector<TensorId>& inputs) {
    const Call call = call_of(node);
    const ElementType usual_type = call.has_input(0) ? call.input(0).type : kFloat32;
    std::vector<Tensor> results;
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      results.push_back({name, *named_.declarations.shape_of(name), naming_node(node, [&] {
                           return named_.declarations.type_of(name, usual_type);
                         })});
    }
    return graph_.add_unknown_operator(node.name, node.type_name, inputs, std::move(results),
                                       node.notes);
  }

  void expect_declared_shape(const Node& node, const Tensor& result) const {
    const auto declared = named_.declared_shapes.find(result.name);
    if (declared == named_.declared_shapes.end() || declared->second == result.shape) return;
    throw InputError(fmt::format(
        "operator '{}' ({}): mismatched shapes: '{}' is declared as {}, but its inputs make it {}; "
        "correct the shapes",
        node.name, node.type_name, result.name, to_string(declared->second),
        to_string(result.shape)));
  }

  void add_outputs() {
    for (const std::string& name : named_.outputs) {
      if (lists_.contains(name)) {
        throw InputError(fmt::format("the output '{}' is a sequence; return its tensors", name));
      }
      if (!tensors_.contains(name)) {
        throw InputError(fmt::format("nothing defines the output '{}'; correct the name", name));
      }
      graph_.add_output(tensors_.at(name));
    }
    if (!named_.outputs.empty()) return;
    std::vector<bool> is_read(graph_.tensors().size());
    for (const Operator& op : graph_.operators()) {
      for (const TensorId input : op.inputs) is_read[input] = true;
    }
    for (TensorId id = 0; id < is_read.size(); ++id) {
      if (!is_read[id] && graph_.tensors()[id].kind == TensorKind::result) graph_.add_output(id);
    }
  }

  NamedGraph named_;
  // A deque, since an If appends nodes while references to others are in use.
  std::deque<Node> nodes_;
  std::vector<State> states_;
  TensorLists lists_;
  std::unordered_map<std::string, TensorId> tensors_;
  std::unordered_map<std::string, std::size_t> producers_;
  Graph graph_;
};

}  // namespace

Graph link(NamedGraph named) { return Linker(std::move(named)).run(); }

}  // namespace shardwright
