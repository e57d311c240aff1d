#include "planner/formulation.h"

#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "base/disjoint_sets.h"
#include "cost/time/ram_estimate.h"
#include "mindspore/options/option_values.h"

namespace shardwright {
namespace {

// Tied nodes take the same strategy by its place among those offered. But they may be of different
// kinds, which a filter treats differently. So each is offered all that any of them is.
Variation alike_where_tied(Variation variation, const TimeModel& model, const Ties& ties) {
  const std::vector<NodeId>& groups = ties.groups();
  if (!variation.filter || groups.empty()) return variation;
  const StepGraph& step = model.step();
  DisjointSets sets(step.node_kinds.size());
  std::map<NodeId, KindId> first_kinds;
  for (NodeId node = 0; node < groups.size(); ++node) {
    const KindId kind = step.nodes[node].kind;
    sets.unite(first_kinds.try_emplace(groups[node], kind).first->second, kind);
  }
  std::vector<KindId> leaders;
  for (KindId kind = 0; kind < step.node_kinds.size(); ++kind) leaders.push_back(sets.find(kind));
  variation.filter = [own = std::move(variation.filter), leaders](KindId kind) {
    std::set<Strategy> offered;
    for (KindId other = 0; other < leaders.size(); ++other) {
      if (leaders[other] != leaders[kind]) continue;
      for (const Strategy strategy : own(other)) offered.insert(strategy);
    }
    return std::vector(offered.begin(), offered.end());
  };
  return variation;
}

}  // namespace

SearchSettings settings_from(const ProblemOptions& problem, const SearchOptions& search) {
  SearchSettings settings;
  settings.drop_dominated = values_of(problem.mindspore, problem.cost_model).drops_dominated;
  settings.gap = search.gap;
  settings.rounds = search.rounds;
  settings.seed = search.seed;
  if (search.epsilon) {
    settings.widest_shortlist = static_cast<Strategy>(
        std::min<double>(std::ceil(1 / *search.epsilon), settings.widest_shortlist));
  }
  return settings;
}

Formulation::Formulation(const PricedModel& model) : untied_(&model.source()) { tie(model.ties()); }

double Formulation::ram_needed_on(const Communicator& ranks) const {
  const auto* timed = dynamic_cast<const ModelSource*>(untied_);
  if (timed == nullptr) return 0;
  const StepGraph& step = timed->model().step();
  const Topology sizes{static_cast<NodeId>(step.nodes.size()), {}, step.edge_kinds.size()};
  return ram_for_search(*timed, default_region_count(sizes), ranks.size());
}

Formulation::Formulation(const TimeModel& model, Variation variation, const Ties* ties)
    : variation_(
          std::in_place, model,
          alike_where_tied(std::move(variation), model, ties != nullptr ? *ties : model.ties())),
      untied_(&*variation_) {
  tie(ties != nullptr ? *ties : model.ties());
}

double size_of_problem(const TimeModel& model) {
  const std::size_t axes = std::max<std::size_t>(model.deployment().mesh.axis_count(), 2);
  return static_cast<double>(model.step().nodes.size()) * std::pow(10, axes - 2);
}

StrategyFilter every_strategy_of(const TimeModel& model) {
  return [&model](KindId kind) {
    std::vector<Strategy> all(model.strategy_count(kind));
    std::iota(all.begin(), all.end(), 0);
    return all;
  };
}

StrategyFilter without_recomputation(const TimeModel& model) {
  return [&model](KindId kind) {
    const CandidateList candidates = model.candidates(kind);
    std::vector<Strategy> kept;
    for (Strategy strategy = 0; strategy < candidates.size(); ++strategy) {
      if (candidates[strategy].is_recomputed == candidates[0].is_recomputed)
        kept.push_back(strategy);
    }
    return kept;
  };
}

StrategyFilter strategies_near(const TimeModel& model,
                               std::span<const std::vector<Strategy>> plans) {
  const StepGraph& step = model.step();
  std::vector<std::vector<bool>> is_used(step.node_kinds.size());
  for (KindId kind = 0; kind < is_used.size(); ++kind) {
    const NodeKind& one = step.node_kinds[kind];
    is_used[kind].assign(model.strategy_count(kind),
                         one.role != NodeRole::operation && !one.can_recompute);
  }
  for (const std::vector<Strategy>& plan : plans) {
    for (NodeId node = 0; node < step.nodes.size(); ++node) {
      std::vector<bool>& used = is_used[step.nodes[node].kind];
      const Strategy strategy = plan[node];
      used[strategy] = true;
      // The strategies that recompute repeat the others, in the same order.
      if (!step.kind_of(node).can_recompute || model.deployment().recompute != Recompute::by_layer)
        continue;
      used[(strategy + used.size() / 2) % used.size()] = true;
    }
  }
  return [is_used = std::move(is_used)](KindId kind) {
    std::vector<Strategy> offered;
    for (Strategy strategy = 0; strategy < is_used[kind].size(); ++strategy) {
      if (is_used[kind][strategy]) offered.push_back(strategy);
    }
    return offered;
  };
}

Variation without_memory_limit(const TimeModel& model, Objective objective) {
  return {std::move(objective), without_recomputation(model), kNoMemoryLimit};
}

void Formulation::tie(const Ties& ties) {
  if (!ties.groups().empty()) tied_.emplace(*untied_, ties.groups());
}

Solution Formulation::in_model(Solution solution) const {
  if (!has_plan(solution.status)) return solution;
  if (tied_) solution.strategies = tied_->untie(solution.strategies);
  if (variation_) solution.strategies = variation_->in_model(std::move(solution.strategies));
  return solution;
}

SearchResult Formulation::solve(const Budget& budget, SearchSettings settings,
                                const Communicator& ranks) const {
  settings.rounds = budget.rounds;
  settings.gap = budget.gap;
  Search search(source(), settings, ranks);
  while (!search.is_finished() && search.standing().lower_bound < budget.cutoff) search.run_round();
  return {in_model(search.solution()), search.statistics()};
}

}  // namespace shardwright
