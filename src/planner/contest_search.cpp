#include "planner/contest_search.h"

#include "plan/make_plan.h"
#include "planner/solutions.h"
#include "problem/evaluate.h"

namespace shardwright {
namespace {

bool is_plan_of(const Problem& problem, const Solution& solution) {
  if (solution.strategies.size() != problem.node_count()) return false;
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    if (solution.strategies[node] >= problem.strategy_count(node)) return false;
  }
  const Evaluation evaluation = evaluate(problem, solution.strategies);
  return evaluation.is_valid(problem.memory_limit) &&
         std::min<WideCost>(evaluation.cost, kLargestCost) == solution.cost;
}

}  // namespace

Search& ContestSearch::search() {
  if (!search_) search_.emplace(source_, settings_, ranks_);
  return *search_;
}

bool ContestSearch::is_finished() {
  return search().is_finished() || is_within(standing(), settings_.gap);
}

Solution ContestSearch::standing() const {
  Solution standing = search_ ? combined(search_->standing(), restored_) : restored_;
  standing.strategies = {};
  return standing;
}

Solution ContestSearch::solution() const {
  return search_ ? combined(search_->solution(), restored_) : restored_;
}

SearchSummary ContestSearch::summarise() {
  if (!fingerprint_) fingerprint_ = search().fingerprint();
  return {solution(), *fingerprint_, false, rounds()};
}

void ContestSearch::restore(const SearchSummary& saved, const StateLoader& /*load*/) {
  const Solution& best = saved.best;
  if (has_plan(best.status) && !is_plan_of(problem_, best)) {
    throw InputError(std::string(kOtherPricesComplaint));
  }
  restored_ = best;
}

void ContestSearch::resume(const SearchSummary& saved, const StateLoader& load) {
  restore(saved, load);
  if (search().fingerprint() != saved.fingerprint) return warn_(std::string(kRestartWarning));
  load([&](Archive& archive) { search_->persist(archive); });
  first_round_ = rounds();
}

Plan ContestSearch::plan(const Deadline& /*deadline*/) {
  const Solution best = solution();
  const SearchStatistics statistics = search_ ? search_->statistics() : SearchStatistics();
  search_.reset();  // The plan needs the room.
  Plan plan = make_plan(problem_, memory_option_, best);
  plan.run.rounds = statistics.rounds;
  record_statistics(statistics, ranks_, plan.run);
  return plan;
}

}  // namespace shardwright
