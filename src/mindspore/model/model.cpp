#include "mindspore/model/model.h"

#include <cmath>

#include "mindspore/deployment.h"
#include "shardwright/error.h"

namespace shardwright::mindspore {
namespace {

Ties find_ties(const Graph& graph, const NodeGraph& nodes, const OptionValues& options) {
  Interner<std::vector<LayoutListId>> strategy_lists;
  std::vector<TieSubject> subjects;
  for (const NodeGraph::Node& node : nodes.nodes) {
    // Holders are never tied. A holder's layout follows from its readers', or is free to suit its
    // Reshape.
    subjects.push_back(
        {node.op, 0, strategy_lists.intern(nodes.candidate_lists[node.candidate_list].ports)});
  }
  return {graph, subjects, options};
}

double total_bytes(const Graph& graph) {
  double bytes = 0;
  for (const Operator& op : graph.operators()) {
    for (const auto* operands : {&op.inputs, &op.outputs}) {
      for (const TensorId id : *operands) {
        const Tensor& tensor = graph.tensor(id);
        bytes += static_cast<double>(element_count(tensor.shape)) * tensor.type.bytes;
      }
    }
  }
  return bytes;
}

// The objective that one unit of integer cost stands for. It is as small as possible, while a plan
// that sends every tensor whole many times still fits in a Cost.
double choose_cost_unit(const Graph& graph, const OptionValues& options) {
  // The most copies of a tensor that a redistribution is charged.
  constexpr double kMostCopies = 64;
  const double bytes = total_bytes(graph);
  if (bytes * kMostCopies > static_cast<double>(kLargestMemory)) {
    throw InputError("the model's tensors add up to more than 2^55 bytes; check its dimensions");
  }
  const double surcharges = (options.small_transfer_price + options.large_transfer_surcharge) *
                            static_cast<double>(graph.tensor_count());
  const double dear_plan = 8 * (options.alpha * bytes + options.beta * (bytes + surcharges));
  if (!(dear_plan < 1e200 && dear_plan > 1e-200) && bytes > 0) {
    throw InputError(
        "its costs are out of range; bring costmodel_alpha and costmodel_beta nearer 1");
  }
  return std::ldexp(1, std::ilogb(std::max(dear_plan, 1e-200)) - 57);
}

}  // namespace

Model::Model(std::shared_ptr<const Graph> graph, const Deployment& deployment)
    : deployment_(deployment),
      options_(option_values(deployment)),
      cost_weights_(options_),
      graph_(std::move(graph)),
      wiring_(*graph_),
      nodes_(build_node_graph(*graph_, wiring_, deployment_)),
      ties_(find_ties(*graph_, nodes_, options_)),
      objective_per_cost_(choose_cost_unit(*graph_, options_)) {}

std::optional<NodeId> Model::node_of(OperatorId op) const {
  if (!wiring_.runs(op)) return std::nullopt;
  return nodes_.places[graph_->operators()[op].outputs.front()].value().node;
}

std::string Model::name_of(NodeId node) const {
  const NodeGraph::Node& own = nodes_.nodes[node];
  return own.op == kNoOperator ? graph_->name_of(own.held)
                               : graph_->name_of(graph_->operators()[own.op]);
}

std::optional<Passage> Model::passage(const EdgeKind& kind, Strategy source,
                                      Strategy reader) const {
  const LayoutId from_id = nodes_.layout_lists[kind.sources][source];
  const LayoutId to_id = nodes_.layout_lists[kind.readers][reader];
  if (!kind.reshaped && from_id == to_id) return Passage();
  if (kind.is_identity) return std::nullopt;

  const GridLayout& from = nodes_.layouts[from_id];
  Passage passage{redistribute(from, nodes_.layouts[to_id],
                               {options_.uses_all_to_all, kind.reshaped.has_value()}),
                  {},
                  {}};
  const RedistributionCost elements = cost_of(passage.redistribution);
  if (kind.reshaped) {
    const Candidate priced =
        price_reshape(*kind.reshaped, elements, from, devices(), cost_weights_);
    passage.raw = priced.raw;
    passage.record = priced.record;
    return passage;
  }
  if (kind.is_boolean && elements.forward + elements.backward > 0) return std::nullopt;
  passage.record = cost_weights_.edge_record(elements, kind.element_bytes);
  passage.record.memory_with_reuse = kind.holds_memory ? elements.memory : 0;
  return passage;
}

}  // namespace shardwright::mindspore
