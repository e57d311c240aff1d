#include "planner/relaxation/pattern_problem.h"

#include "cost/time/node_totals.h"

namespace shardwright {
namespace {

double bytes_of(const BlockChain::Held& held, const Candidate& candidate) {
  Bytes bytes = 0;
  for (const auto& [what, when, kind] : held)
    bytes += bytes_held(candidate, {.what = what, .kind = kind, .when = when});
  return static_cast<double>(bytes);
}

double bytes_of(const BlockChain::Held& held, const EdgeCosts::Entry& entry) {
  Bytes bytes = 0;
  for (const auto& [what, when, kind] : held) {
    bytes += entry.bytes_held({.what = static_cast<EdgeBuffer>(what), .when = when});
  }
  return static_cast<double>(bytes);
}

// The smallest paths take time to find, and matter only if their buffers are counted.
PeakRange paths_for(const BlockChain::Edge& edge) {
  return {.has_only_fastest = std::ranges::all_of(edge.saved, [](const auto& held) {
            return static_cast<EdgeBuffer>(held.what) == EdgeBuffer::resharded_copy;
          })};
}

}  // namespace

PatternProblem::PatternProblem(const TimeModel& model, const BlockChain::Pattern& pattern,
                               const Prices& prices, const StrategyFilter& filter)
    : model_(model), pattern_(pattern), prices_(prices) {
  for (const BlockChain::Node& node : pattern.nodes) {
    const CandidateList& candidates = candidates_.emplace_back(model.candidates(node.kind));
    std::vector<double> costs;
    for (const Strategy strategy : offered_.emplace_back(filter(node.kind))) {
      costs.push_back(prices.cost_of(load_of(node, candidates[strategy])));
    }
    solver_.add_node(std::move(costs));
  }
  PathTimesCache paths;
  for (const BlockChain::Edge& edge : pattern.edges) add_edge(edge, paths);
  const std::uint32_t inlet = pattern.inlet ? *pattern.inlet : solver_.add_node({0});
  const std::uint32_t outlet = pattern.outlet ? *pattern.outlet : solver_.add_node({0});
  costs_ = solver_.eliminate_all_but(inlet, outlet);
}

Load PatternProblem::load_of(const BlockChain::Node& node, const Candidate& candidate) {
  return {node.is_stand_in ? Totals() : candidate.totals, bytes_of(node.state, candidate),
          bytes_of(node.saved, candidate)};
}

void PatternProblem::add_edge(const BlockChain::Edge& edge, PathTimesCache& paths) {
  const EdgeCosts& costs = model_.edge_costs(edge.kind);
  EdgeCosts::Rates rates = costs.rates_under(prices_.weights());
  for (const auto& [buffer, when, kind] : edge.saved) {
    for (const bool is_recomputed : {false, true}) {
      if (applies(when, is_recomputed))
        rates.bytes[is_recomputed ? 1 : 0][buffer] += prices_.seconds_per_byte * prices_.in_flight;
    }
  }
  CostMatrix matrix(offered_[edge.source].size(), offered_[edge.reader].size());
  costs.write_table(offered_[edge.source], offered_[edge.reader], paths_for(edge), rates, paths,
                    matrix[0].data());
  const EdgeKind& kind = model_.step().edge_kinds[edge.kind];
  const Operand& tensor = model_.step().node_kinds[kind.source].operands[kind.source_operand];
  solver_.add_edge(edge.source, edge.reader, std::move(matrix),
                   static_cast<double>(element_count(tensor.view)));
}

PatternProblem::Choices PatternProblem::choices_for(std::uint32_t inlet_choice,
                                                    std::uint32_t outlet_choice) const {
  const std::vector<std::uint32_t> places = solver_.choices_for(inlet_choice, outlet_choice);
  Choices choices;
  for (std::size_t node = 0; node < offered_.size(); ++node) {
    choices.strategies.push_back(offered_[node][places[node]]);
    const BlockChain::Node& own = pattern_.nodes[node];
    choices.load.add(load_of(own, model_.candidate(own.kind, choices.strategies.back())));
  }
  for (const BlockChain::Edge& edge : pattern_.edges) {
    const EdgeCosts& costs = model_.edge_costs(edge.kind);
    const EdgeCosts::Entry entry = costs.bound_at(choices.strategies[edge.source],
                                                  choices.strategies[edge.reader], paths_for(edge));
    choices.load.add({costs.totals_of(entry), 0, bytes_of(edge.saved, entry)});
  }
  choices.strategies.resize(
      std::ranges::count(pattern_.nodes, false, &BlockChain::Node::is_stand_in));
  return choices;
}

std::vector<double> PatternProblem::receiving_costs(std::uint32_t from_stage,
                                                    std::uint32_t to_stage) const {
  if (!pattern_.inlet) return {0};
  const KindId kind = pattern_.nodes[*pattern_.inlet].kind;
  const Operand& tensor = model_.step().node_kinds[kind].operands[pattern_.inlet_operand];
  std::vector<double> costs;
  for (const Strategy strategy : offered_[*pattern_.inlet]) {
    const Port& port = candidates_[*pattern_.inlet][strategy].ports[pattern_.inlet_operand];
    const double seconds = model_.network().send_seconds(bytes_to_send(port, model_.deployment()),
                                                         from_stage, to_stage);
    costs.push_back(
        prices_.cost_of({totals_of_send(seconds, tensor.has_gradient, model_.deployment())}));
  }
  return costs;
}

}  // namespace shardwright
