#include "mindspore/plan/accounts.h"

#include <fmt/format.h>

#include "base/interner.h"
#include "mindspore/deployment.h"
#include "plan/text/text.h"
#include "shardwright/error.h"

namespace shardwright::mindspore {
namespace {

class Accountant {
 public:
  Accountant(const Model& model, std::span<const Strategy> strategies)
      : model_(model), nodes_(model.nodes()), strategies_(strategies) {
    accounts_.operators.resize(model.graph().operators().size());
    accounts_.computations.resize(model.graph().operators().size());
  }

  Accounts run() {
    for (NodeId node = 0; node < nodes_.nodes.size(); ++node) {
      const Candidate& chosen = nodes_.candidate_list_of(node).candidates[strategies_[node]];
      book(node, chosen.raw, chosen.record);
    }
    for (const NodeGraph::Link& edge : nodes_.edges) add_edge(edge);
    return std::move(accounts_);
  }

 private:
  void add_to_whole(const CostRecord& record) {
    accounts_.whole = model_.cost_weights().sum(accounts_.whole, record);
    accounts_.memory += static_cast<Bytes>(record.memory_with_reuse);
  }

  void book(NodeId node, const RawCost& raw, const CostRecord& record) {
    add_to_whole(record);
    const OperatorId op = nodes_.nodes[node].op;
    if (op != kNoOperator) {
      accounts_.computations[op] += raw.computation;
      accounts_.operators[op] = model_.cost_weights().sum(accounts_.operators[op], record);
    } else if (record.memory_with_reuse > 0) {
      accounts_.shared_parameters[model_.name_of(node)] = record;
    }
  }

  std::uint32_t path_of(const NodeGraph::Link& edge, const std::string& tensor) {
    const std::uint32_t id =
        path_ids_.intern({edge.kind, strategies_[edge.source], strategies_[edge.reader]});
    if (id < passages_.size()) return id;
    const EdgeKind& kind = nodes_.edge_kinds[edge.kind];
    const std::optional<Passage> passage =
        model_.passage(kind, strategies_[edge.source], strategies_[edge.reader]);
    if (!passage) {
      throw InputError(fmt::format("it redistributes '{}' for '{}', which is forbidden", tensor,
                                   model_.name_of(edge.reader)));
    }
    passages_.push_back(*passage);
    accounts_.paths.push_back(
        {passage->redistribution, kind.reshaped ? CostRecord() : passage->record});
    return id;
  }

  void add_edge(const NodeGraph::Link& edge) {
    const Operator& reader = model_.graph().operators()[nodes_.nodes[edge.reader].op];
    const TensorId root = model_.wiring().root_of(reader.inputs[edge.input]);
    PlacedEdge placed{model_.graph().name_of(root), {}, model_.graph().name_of(reader), edge.input};
    if (nodes_.nodes[edge.source].op != kNoOperator) placed.from = model_.name_of(edge.source);
    placed.path = path_of(edge, placed.tensor);
    const Passage& passage = passages_[placed.path];
    if (nodes_.edge_kinds[edge.kind].reshaped) {
      book(edge.reader, passage.raw, passage.record);
    } else {
      add_to_whole(passage.record);
    }
    accounts_.edges.push_back(std::move(placed));
  }

  const Model& model_;
  const NodeGraph& nodes_;
  std::span<const Strategy> strategies_;
  Interner<std::tuple<std::uint32_t, Strategy, Strategy>> path_ids_;
  std::vector<Passage> passages_;
  Accounts accounts_;
};

}  // namespace

void Accounts::summarise(const Plan& plan, TextWriter& out) const {
  const Deployment& deployment = std::get<ModelPlan>(plan.content).deployment;
  const OptionValues options = option_values(deployment);
  const bool is_training = deployment.phase == Phase::training;
  out.figure("Objective", number_text(to_double(plan.cost)));
  out.figure("  computation", number_text(whole.computation),
             fmt::format("bytes, times alpha = {}", options.alpha));
  out.figure("  communication",
             number_text(is_training ? whole.communication_with_partial_para
                                     : whole.communication_forward),
             fmt::format("bytes, times beta = {}", options.beta));
  write_bound(plan, CostModel::mindspore, out);
  out.line();
  write_peak("Memory with reuse", plan, out);
  if (!is_training) return;
  out.figure("Gradients all-reduced",
             bytes_text(whole.communication - whole.communication_without_parameter),
             fmt::format("of which gamma = {} counts above", options.gamma));
}

Accounts draw_up_accounts(const Model& model, std::span<const Strategy> strategies) {
  return Accountant(model, strategies).run();
}

}  // namespace shardwright::mindspore
