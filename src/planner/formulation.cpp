#include "planner/formulation.h"

#include <cmath>

#include "mindspore/options/option_values.h"

namespace shardwright {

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

Formulation::Formulation(const TimeModel& model, Bytes memory_limit, StrategyFilter filter,
                         const Ties* ties)
    : variation_(std::in_place, model, memory_limit, std::move(filter)), untied_(&*variation_) {
  tie(ties != nullptr ? *ties : model.ties());
}

Formulation::Formulation(const TimeModel& model, MemoryPenalty penalty)
    : variation_(std::in_place, model, penalty), untied_(&*variation_) {
  tie(model.ties());
}

Formulation::Formulation(const TimeModel& model, PeakRanges ranges)
    : variation_(std::in_place, model, std::move(ranges)), untied_(&*variation_) {
  tie(model.ties());
}

std::unique_ptr<Formulation> without_memory_limit(const TimeModel& model) {
  return std::make_unique<Formulation>(model, kNoMemoryLimit, [&model](KindId kind) {
    const std::vector<Candidate>& candidates = model.candidates(kind);
    std::vector<Strategy> kept;
    for (Strategy strategy = 0; strategy < candidates.size(); ++strategy) {
      if (candidates[strategy].is_recomputed == candidates[0].is_recomputed)
        kept.push_back(strategy);
    }
    return kept;
  });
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
