#include "model/import/named_graph.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "model/import/loops.h"
#include "model/import/sequences.h"
#include "shardwright/error.h"

namespace shardwright {
namespace linking {
namespace {

void expect_attributes_used(const Node& node) {
  for (const std::string& attribute : node.deliberate_attributes) {
    if (node.attributes.was_found(attribute)) continue;
    throw InputError(fmt::format(
        "operator '{}' ({}) has no attribute '{}'; use ONNX's name for it, or remove it", node.name,
        node.type_name, attribute));
  }
}

// Adds the operators of the model's graph, or of one iteration of a loop.
class Linker {
 public:
  Linker(const NamedGraph& named, Scope& scope)
      : named_(named),
        scope_(scope),
        graph_(scope.target().graph),
        declarations_(scope.target().declarations),
        states_(named.nodes.size(), State::waiting) {
    take_in_sources_of(named_);
  }

  void run() {
    for (std::size_t node = 0; node < states_.size(); ++node) add_with_ancestors(node);
  }

 private:
  enum class State : std::uint8_t { waiting, on_path, added };
  struct Visit {
    std::size_t index = 0;
    Node node;
    // What the needs found so far stand for. Null for an input that is left out.
    boost::container::small_vector<const Value*, 4> found = {};
  };
  // A node's name, inputs and results in the graph.
  struct Placement {
    std::string name;
    std::vector<TensorId> inputs = {};
    std::vector<std::string> results = {};
  };

  auto naming_node(const Node& node, const auto& work) const {
    try {
      return work();
    } catch (const InputError& error) {
      throw InputError(fmt::format("operator '{}' ({}): {}", scope_.name_in_graph(node.name),
                                   node.type_name, error.what()));
    }
  }

  Node node_at(std::size_t index) const {
    const std::size_t own_count = named_.nodes.size();
    return index < own_count ? named_.nodes[index] : nodes_of_branches_[index - own_count];
  }

  TensorId add_source(NamedTensor source) {
    source.name = scope_.target().name_from_file(source.name);
    return graph_.add_tensor(std::move(source));
  }

  void take_in_sources_of(const NamedGraph& part) {
    scope_.count_unrolled(std::ssize(part.sources) + std::ssize(part.nodes));
    for (std::size_t i = 0; i < part.sources.size(); ++i) {
      const NamedTensor source = part.sources[i];
      if (!scope_.is_iteration()) {
        scope_.bind(source.name, add_source(source));
        continue;
      }
      const auto [entry, is_new] = scope_.target().sources.try_emplace({&part, i});
      if (is_new) entry->second = add_source(source);
      scope_.bind(source.name, entry->second);
    }
  }

  void take_in(Node node_of_branch) {
    nodes_of_branches_.push_back(std::move(node_of_branch));
    states_.push_back(State::waiting);
  }

  // Null if no node has this output. Most files list producers before their readers and never ask,
  // so the nodes are indexed only now. The Identity that stands for an If's result replaces the If.
  const std::uint32_t* producer_of(const std::string& name) {
    for (; indexed_count_ < states_.size(); ++indexed_count_) {
      if (states_[indexed_count_] == State::added) continue;
      for (const std::string& output : node_at(indexed_count_).outputs) {
        producers_[output] = indexed_count_;
      }
    }
    return producers_.find(name);
  }

  // The next name that a node needs, or null. A loop's iterations are added at once, so it needs
  // all that its body reads. The nodes of an If's branch ask for themselves.
  static const std::string* next_need(const Visit& visit) {
    const Node& node = visit.node;
    if (visit.found.size() < node.inputs.size()) return &node.inputs[visit.found.size()];
    const std::size_t capture = visit.found.size() - node.inputs.size();
    return node.type_name != "If" && capture < node.captures.size() ? &node.captures[capture]
                                                                    : nullptr;
  }

  // Depth first, on a stack of our own: a chain may be a million operators long.
  void add_with_ancestors(std::size_t root) {
    if (states_[root] == State::added) return;
    std::vector<Visit> path;
    path.push_back({root, node_at(root)});
    while (!path.empty()) {
      const Node& node = path.back().node;
      states_[path.back().index] = State::on_path;
      const std::string* input = next_need(path.back());
      if (input == nullptr) {
        add(path.back());
        states_[path.back().index] = State::added;
        path.pop_back();
        continue;
      }
      // An input is checked again after its producer has been added, since adding an If only makes
      // its branch the new producer.
      const Value* value = input->empty() ? nullptr : scope_.find(*input);
      if (input->empty() || value != nullptr) {
        path.back().found.push_back(value);
        continue;
      }
      const std::uint32_t* producer = producer_of(*input);
      if (producer == nullptr) {
        throw InputError(fmt::format("operator '{}' reads '{}', which nothing defines; {}",
                                     node.name, *input, "define it or correct the name"));
      }
      if (states_[*producer] == State::on_path) reject_cycle(path, *producer);
      path.push_back({*producer, node_at(*producer)});
    }
  }

  [[noreturn]] static void reject_cycle(const std::vector<Visit>& path, std::size_t start) {
    constexpr std::size_t kMostNames = 8;
    std::vector<std::string_view> names;
    for (auto visit = std::ranges::find(path, start, &Visit::index); visit != path.end(); ++visit) {
      names.push_back(visit->node.name);
    }
    if (names.size() > kMostNames) {
      names.resize(kMostNames);
      names.back() = "...";
    }
    throw InputError(
        fmt::format("the graph has a cycle: '{}' reads '{}'; remove one of these inputs",
                    fmt::join(names, "' reads '"), names.front()));
  }

  void add(const Visit& visit) {
    const Node& node = visit.node;
    if (node.type_name == kCrossEntropy) {
      throw InputError(
          fmt::format("operator '{}': the type {} is that of the loss which training appends; "
                      "remove it, or use SoftmaxCrossEntropyLoss",
                      node.name, node.type_name));
    }
    if (!node.bodies.empty()) {
      naming_node(node, [&] { add_control_flow(node); });
    } else if (!naming_node(node, [&] { return add_if_on_sequences(node, scope_); })) {
      bind_results(node, add_operator(node, placement_of(visit)));
    }
    for (const std::string& name : node.outputs) {
      if (!declarations_.has(name)) continue;
      const TensorId* id = std::get_if<TensorId>(scope_.find(name));
      if (id == nullptr) continue;
      expect_declared_shape(node, name, scope_.tensor(*id).shape);
      declarations_.learn_from(name, scope_.tensor(*id).shape);
    }
  }

  void bind_results(const Node& node, const Operator& op) {
    auto result = op.outputs.begin();
    for (const std::string& name : node.outputs) {
      if (!name.empty()) scope_.bind(name, *result++);
    }
  }

  void add_control_flow(const Node& node) {
    if (node.type_name == "If") return take_branch(node);
    unroll(node, scope_, [](const NamedGraph& body, Scope& inner) { Linker(body, inner).run(); });
  }

  void take_branch(const Node& node) {
    const Call call = scope_.call_of(node);
    const Tensor& condition = call.input(0);
    if (!condition.values || condition.values->size() != 1) {
      throw InputError(fmt::format(
          "its condition '{}' is not known before the model runs; export the model by tracing, "
          "which keeps one branch, or export each branch as a model of its own",
          call.input_names[0]));
    }
    const NamedGraph& branch = *node.bodies.at(condition.values->front() != 0 ? 0 : 1);
    if (branch.outputs.size() != node.outputs.size()) {
      throw InputError("it and its branch differ in their number of outputs; correct the graph");
    }
    take_in_sources_of(branch);
    for (Node inner : branch.nodes) take_in(std::move(inner));
    // An Identity gives each result of the branch the name of the If's, and becomes its producer.
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      const std::string name =
          i == 0 ? node.name : fmt::format("{}/{}", node.name, node.outputs[i]);
      take_in({name, "Identity", {branch.outputs[i]}, {node.outputs[i]}, {}, {}, node.notes});
    }
  }

  Placement placement_of(const Visit& visit) const {
    const Node& node = visit.node;
    Placement placement{scope_.name_in_graph(node.name)};
    placement.inputs.reserve(node.inputs.size());
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Value* value = visit.found[i];
      placement.inputs.push_back(value == nullptr ? kNoTensor : naming_node(node, [&] {
        return tensor_in(*value, node.inputs[i]);
      }));
    }
    for (const std::string& name : node.outputs) {
      placement.results.push_back(scope_.name_of_result(name));
    }
    return placement;
  }

  // Adds an operator by its rule if that can infer the shapes, and otherwise with the shapes that
  // the file declares.
  Operator add_operator(const Node& node, const Placement& placement) {
    if (find_operator_type(node.type_name) == nullptr && has_declared_results(node)) {
      return add_as_declared(node, placement);
    }
    try {
      return add_by_rule(node, placement);
    } catch (const UnknownValues&) {
      if (!has_declared_results(node)) throw;
    }
    if (node.type_name != "Reshape" && node.type_name != "Expand") {
      return add_as_declared(node, placement);
    }
    Node with_target = node;
    with_target.attributes.set("shape", *declarations_.shape_of(node.outputs[0]));
    return add_by_rule(with_target, placement);
  }

  Operator add_by_rule(const Node& node, const Placement& placement) {
    const Operator& op = graph_.add_operator(placement.name, node.type_name, placement.inputs,
                                             placement.results, node.attributes, node.notes);
    expect_attributes_used(node);
    return op;
  }

  bool has_declared_results(const Node& node) const {
    const auto is_settled = [&](const std::string& name) {
      return name.empty() || declarations_.shape_of(name);
    };
    return !std::ranges::all_of(node.outputs, &std::string::empty) &&
           std::ranges::all_of(node.outputs, is_settled);
  }

  Operator add_as_declared(const Node& node, const Placement& placement) {
    const Call call = scope_.call_of(node);
    const ElementType usual_type = call.has_input(0) ? call.input(0).type : kFloat32;
    std::vector<NamedTensor> results;
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (name.empty()) continue;
      results.emplace_back(
          placement.results[i], *declarations_.shape_of(name),
          naming_node(node, [&] { return declarations_.type_of(name, usual_type); }));
    }
    return graph_.add_unknown_operator(placement.name, node.type_name, placement.inputs, results,
                                       node.notes);
  }

  void expect_declared_shape(const Node& node, const std::string& name, const Shape& shape) const {
    const Shape* declared = declarations_.required_shape_of(name);
    if (declared == nullptr || *declared == shape) return;
    throw InputError(fmt::format(
        "operator '{}' ({}): mismatched shapes: '{}' is declared as {}, but its inputs make it {}; "
        "correct the shapes",
        node.name, node.type_name, name, to_string(*declared), to_string(shape)));
  }

  const NamedGraph& named_;
  Scope& scope_;
  Graph& graph_;
  Declarations& declarations_;
  NamedNodeList nodes_of_branches_;  // Those of the Ifs so far. They count on from the graph's own.
  std::vector<State> states_;
  NameMap<std::uint32_t> producers_;
  std::uint32_t indexed_count_ = 0;  // How many nodes `producers_` knows.
};

// The tensors of a sequence are returned as "name[0]", "name[1]" and so on.
void add_output(const std::string& name, const Scope& scope) {
  Graph& graph = scope.target().graph;
  const Value* value = scope.find(name);
  if (value == nullptr) {
    throw InputError(fmt::format("nothing defines the output '{}'; correct the name", name));
  }
  if (const auto* id = std::get_if<TensorId>(value)) graph.add_output(*id);
  if (!std::holds_alternative<SharedSequence>(*value)) return;
  const Node origin;
  std::size_t position = 0;
  for (const Element& element : scope.sequence_named(name)) {
    const std::string part = fmt::format("{}[{}]", name, position++);
    const bool needs_name = !element.dropped_axis && graph.name_of(element.tensor) != part;
    graph.add_output(needs_name ? scope.apply(origin, part, "Identity", {element.tensor})
                                : scope.read(origin, part, element));
  }
}

void add_unread_results_as_outputs(Graph& graph) {
  std::vector<bool> is_read(graph.tensor_count());
  for (const Operator& op : graph.operators()) {
    for (const TensorId input : op.inputs) is_read[input] = true;
  }
  for (TensorId id = 0; id < is_read.size(); ++id) {
    if (!is_read[id] && graph.tensor(id).kind == TensorKind::result) graph.add_output(id);
  }
}

}  // namespace
}  // namespace linking

std::vector<NamedGraph*> with_bodies(NamedGraph& graph) {
  std::vector<NamedGraph*> graphs{&graph};
  for (std::size_t i = 0; i < graphs.size(); ++i) {
    for (const NamedNode& form : graphs[i]->nodes.distinct_forms()) {
      for (const std::shared_ptr<NamedGraph>& body : form.bodies) graphs.push_back(body.get());
    }
  }
  return graphs;
}

Graph link(NamedGraph named) {
  linking::Target target{{}, std::move(named.declarations), {}, {}};
  linking::Scope scope(target);
  if (!named.nodes.empty()) {
    linking::Linker(named, scope).run();
    for (const std::string& name : named.outputs) linking::add_output(name, scope);
  }
  if (target.graph.operators().empty()) {
    throw InputError("the graph has no operators; there is nothing to plan");
  }
  if (named.outputs.empty()) linking::add_unread_results_as_outputs(target.graph);
  return std::move(target.graph);
}

}  // namespace shardwright
