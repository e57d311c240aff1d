#include "mindspore/model/node_graph.h"

#include <fmt/format.h>

#include <boost/container_hash/hash.hpp>
#include <set>
#include <unordered_map>

#include "mindspore/deployment.h"
#include "mindspore/model/grids.h"
#include "mindspore/model/memory.h"
#include "shardwright/error.h"

namespace shardwright::mindspore {
namespace {

class NodeGraphBuilder {
 public:
  NodeGraphBuilder(const Graph& graph, const Wiring& wiring, const Deployment& deployment)
      : graph_(graph),
        wiring_(wiring),
        devices_(deployment.mesh.device_count()),
        is_training_(deployment.phase == Phase::training),
        options_(option_values(deployment)),
        cost_weights_(options_),
        memory_(graph, wiring, deployment.phase) {}

  NodeGraph run() {
    result_.places.resize(graph_.tensor_count());
    for (OperatorId id = 0; id < graph_.operators().size(); ++id) {
      if (wiring_.runs(id)) add_operator(id);
    }
    return std::move(result_);
  }

 private:
  std::string text_of(OperatorId id) const {
    const Operator& op = graph_.operators()[id];
    return fmt::format("operator '{}' ({})", graph_.name_of(op), op.type_name);
  }

  auto naming(const auto& text, const auto& work) const {
    try {
      return work();
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", text(), error.what()));
    }
  }

  bool is_reshape(OperatorId id) const {
    return traits_of(graph_.operators()[id].known_type()).family == Family::reshape;
  }

  NodeKind kind_of(OperatorId id) const {
    const Operator& op = graph_.operators()[id];
    NodeKind kind = kind_of_operator(graph_, op);
    for (std::size_t i = 0; i < kind.inputs.size(); ++i) {
      kind.inputs[i].is_parameter =
          graph_.tensor(wiring_.root_of(op.inputs[i])).kind == TensorKind::parameter;
    }
    memory_.charge(id, kind);
    return kind;
  }

  LayoutId id_of(const GridLayout& layout) {
    const GridLayout normal = normal_form(layout);
    const auto [entry, is_new] = layout_ids_.try_emplace(normal, layout_ids_.size());
    if (is_new) result_.layouts.push_back(entry->first);
    return entry->second;
  }

  std::uint32_t add_candidate_list(const NodeKind& kind, std::vector<Placement> placements) {
    CandidateList candidate_list;
    const std::size_t input_count = kind.family == Family::reshape ? 0 : kind.inputs.size();
    std::vector<std::vector<LayoutId>> ports(input_count + kind.outputs.size());
    for (Placement& placement : placements) {
      auto port = ports.begin();
      for (const GridLayout& layout : placement.inputs) (port++)->push_back(id_of(layout));
      for (const GridLayout& layout : placement.outputs) (port++)->push_back(id_of(layout));
      candidate_list.candidates.push_back(
          price_placement(kind, std::move(placement), devices_, cost_weights_));
    }
    for (auto& port : ports)
      candidate_list.ports.push_back(result_.layout_lists.intern(std::move(port)));
    result_.candidate_lists.push_back(std::move(candidate_list));
    return static_cast<std::uint32_t>(result_.candidate_lists.size() - 1);
  }

  std::uint32_t candidate_list_of(const NodeKind& kind) {
    if (const auto known = candidate_lists_.find(kind); known != candidate_lists_.end())
      return known->second;
    return candidate_lists_[kind] =
               add_candidate_list(kind, list_placements(kind, devices_, options_));
  }

  // The result is cached, since each of a reader's thousands of inputs may come from a Reshape.
  std::uint32_t candidate_list_of_reader(OperatorId id) {
    if (const auto known = reader_lists_.find(id); known != reader_lists_.end())
      return known->second;
    return reader_lists_[id] =
               naming([&] { return text_of(id); }, [&] { return candidate_list_of(kind_of(id)); });
  }

  // The layouts that a Reshape's output may take: those of its first reader that is not a Reshape.
  // If only Reshapes read it, it may take any. Returns nothing if it has no reader.
  std::optional<LayoutListId> wanted_layouts(TensorId reshaped) {
    const std::vector<Wiring::Read>& reads = wiring_.reads_of(reshaped);
    for (const Wiring::Read& read : reads) {
      if (is_reshape(read.reader)) continue;
      return result_.candidate_lists[candidate_list_of_reader(read.reader)].ports[read.input];
    }
    if (reads.empty()) return std::nullopt;
    const std::uint32_t candidate_list = candidate_list_of(kind_of_holder(graph_.tensor(reshaped)));
    return result_.candidate_lists[candidate_list].ports[0];
  }

  std::uint32_t reshape_list_of(const NodeKind& kind, std::optional<LayoutListId> wanted) {
    const auto [entry, is_new] = reshape_lists_.try_emplace({kind.outputs[0], wanted});
    if (!is_new) return entry->second;
    std::vector<Placement> placements;
    if (!wanted) placements.push_back({{}, {replicated(kind.outputs[0].shape, devices_)}});
    std::set<LayoutId> seen;
    for (const LayoutId layout : wanted ? result_.layout_lists[*wanted] : std::vector<LayoutId>()) {
      if (seen.insert(layout).second) placements.push_back({{}, {result_.layouts[layout]}});
    }
    return entry->second = add_candidate_list(kind, std::move(placements));
  }

  // Adds a holder node for a weight or input that has several readers, which must agree on its
  // layout, or for any source that a Reshape reads, since a Reshape's price depends on its input's
  // layout. Otherwise each reader takes the tensor in any layout, at no cost.
  void add_holder_if_needed(TensorId id) {
    const Tensor& tensor = graph_.tensor(id);
    if (tensor.kind == TensorKind::result || result_.places[id]) return;
    const std::vector<Wiring::Read>& reads = wiring_.reads_of(id);
    const bool is_shared = reads.size() > 1 && tensor.kind != TensorKind::constant;
    if (!is_shared && !is_reshape(current_)) return;
    NodeKind kind = kind_of_holder(tensor);
    if (is_shared && is_training_ && tensor.kind == TensorKind::parameter) {
      kind.outputs[0].copies_held = 1;
    }
    result_.places[id] = {static_cast<NodeId>(result_.nodes.size()), 0};
    result_.nodes.push_back({kNoOperator, id, candidate_list_of(kind)});
  }

  void add_operator(OperatorId id) {
    current_ = id;
    const Operator& op = graph_.operators()[id];
    const auto text = [&] { return text_of(id); };
    const NodeKind kind = naming(text, [&] { return kind_of(id); });
    const std::optional<LayoutListId> wanted =
        is_reshape(id) ? wanted_layouts(op.outputs[0]) : std::nullopt;
    const std::uint32_t candidate_list = naming(text, [&] {
      for (std::size_t i = 0; i < kind.inputs.size(); ++i) {
        add_holder_if_needed(wiring_.root_of(op.inputs[i]));
      }
      return is_reshape(id) ? reshape_list_of(kind, wanted) : candidate_list_of(kind);
    });
    if (result_.candidate_lists[candidate_list].candidates.empty() && !is_reshape(id) &&
        !result_.infeasibility_reason) {
      result_.infeasibility_reason =
          fmt::format("{} has no strategy on {} devices: {}", text(), devices_,
                      why_no_placement(kind, devices_, options_));
    }
    const auto node = static_cast<NodeId>(result_.nodes.size());
    result_.nodes.push_back({id, kNoTensor, candidate_list});
    for (std::uint32_t i = 0; i < kind.inputs.size(); ++i) connect(node, i, kind.inputs[i]);
    for (std::uint32_t i = 0; i < op.outputs.size(); ++i) result_.places[op.outputs[i]] = {node, i};
  }

  bool leads(const NodeGraph::Node& node) const {
    return node.op == kNoOperator || is_reshape(node.op) ||
           (options_.follows_elementwise &&
            leads_its_readers(graph_.operators()[node.op].known_type()));
  }

  void connect(NodeId reader, std::uint32_t input, const Operand& operand) {
    const TensorId root = wiring_.root_of(graph_.operators()[current_].inputs[input]);
    const Tensor& tensor = graph_.tensor(root);
    const std::optional<NodeGraph::Place> place = result_.places[root];
    const bool into_reshape = is_reshape(current_);
    if (!place || (tensor.kind == TensorKind::constant && !into_reshape)) return;
    const CandidateList& source = result_.candidate_list_of(place->node);
    const std::size_t output_count =
        tensor.kind == TensorKind::result
            ? graph_.operators()[graph_.producer_of(root)].outputs.size()
            : 1;
    const std::size_t known_kinds = result_.edge_kinds.size();
    const std::uint32_t kind = result_.edge_kinds.intern(
        {source.ports[source.ports.size() - output_count + place->output],
         result_.candidate_list_of(reader).ports[input], tensor.type.bytes, tensor.type == kBool,
         !into_reshape && leads(result_.nodes[place->node]),
         is_training_ && wiring_.is_involved(root),
         into_reshape ? std::optional(operand) : std::nullopt});
    result_.edges.push_back({kind, place->node, reader, input});
    if (kind == known_kinds) look_for_common_layout(result_.edge_kinds[kind], root);
  }

  void look_for_common_layout(const EdgeKind& kind, TensorId root) {
    const std::vector<LayoutId>& sources = result_.layout_lists[kind.sources];
    const std::vector<LayoutId>& readers = result_.layout_lists[kind.readers];
    if (!kind.is_identity || result_.infeasibility_reason || sources.empty() ||
        std::ranges::find_first_of(sources, readers) != sources.end()) {
      return;
    }
    const bool is_followed =
        graph_.tensor(root).kind == TensorKind::result && !is_reshape(graph_.producer_of(root));
    result_.infeasibility_reason = fmt::format(
        "{} must read '{}' as {}, but has no strategy that does; {}", text_of(current_),
        graph_.name_of(root), is_followed ? "its producer leaves it" : "all its readers do",
        is_followed ? "set elementwise_op_strategy_follow=false"
                    : "remove pinned strategies, or give this reader a copy of its own");
  }

  const Graph& graph_;
  const Wiring& wiring_;
  std::int64_t devices_;
  bool is_training_;
  OptionValues options_;
  CostWeights cost_weights_;
  MemoryRules memory_;
  OperatorId current_ = 0;
  std::unordered_map<GridLayout, LayoutId, boost::hash<GridLayout>> layout_ids_;
  std::map<NodeKind, std::uint32_t> candidate_lists_;
  std::unordered_map<OperatorId, std::uint32_t> reader_lists_;
  std::map<std::pair<Operand, std::optional<LayoutListId>>, std::uint32_t> reshape_lists_;
  NodeGraph result_;
};

}  // namespace

NodeGraph build_node_graph(const Graph& graph, const Wiring& wiring, const Deployment& deployment) {
  return NodeGraphBuilder(graph, wiring, deployment).run();
}

}  // namespace shardwright::mindspore
