#include "planner/unstaged_tasks.h"

#include "plan/time/accountant.h"
#include "plan/time/choices.h"
#include "planner/min_max.h"
#include "planner/real_cost.h"
#include "planner/relaxation/stitching.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

class UnstagedTasks {
 public:
  UnstagedTasks(PlannerNode& node, const TaskContext& context)
      : node_(node), context_(context), model_(context.model), ranks_(context.ranks) {}

  // On a given mesh the search follows in any case, so relaxations must be cheap to be of use.
  // But on a very large graph they are far cheaper than any search, and often make it needless.
  void bound() {
    constexpr double kMostWork = 2e9;
    CuttingPlanes planes(model_, context_.chains, ranks_);
    const bool has_choice = context_.input.has_choice();
    node_.bounded_to = kForbidden;
    if (is_very_large(model_.graph()) && has_small_blocks(planes.chain())) {
      relax_in_turn(planes);
      return stitch(planes);
    }
    if (has_choice || work_of_relaxing(model_, planes.chain()) <= kMostWork) relax_in_turn(planes);
    const bool is_memory_free = node_.prices.empty() || node_.prices.back().seconds_per_byte == 0;
    if (!has_choice && is_memory_free && node_.best.status != Status::infeasible) {
      search_without_memory_limit();
    }
  }

  void price_baselines() {
    const RecipeSolver solver(model_, context_.chains, ranks_);
    for (const NamedRecipe& recipe : baselines_for(model_)) {
      if (context_.is_out_of_time()) return;
      std::optional<PricedRecipe> priced = solver.price(recipe);
      if (!priced) continue;
      node_.least_peak = std::min(node_.least_peak, priced->figures.breakdown.peak_memory());
      add_baseline(model_, std::move(*priced), ranks_, node_);
    }
    node_.has_baselines = true;
  }

  void dive() {
    constexpr int kMostSearches = 6;
    node_.prospects.clear();
    CuttingPlanes planes = restore_planes(node_, context_);
    add_thriftier_plan(planes);
    const Variation variation{node_.objective(), planes.strategies_in_use()};
    const Budget budget{node_.task.rounds, context_.settings.gap / 10, node_.task.cutoff};
    const Formulation nearby(model_, variation);
    if (!context_.has_ram_for(nearby)) return;
    const Solution first = nearby.solve(budget, context_.settings, ranks_).solution;
    Solution best = with_finding(model_, nothing_found(), first, ranks_);
    if (is_gap_due_to_tables(first, best, context_.settings.gap / 2)) {
      best = narrow_gap(model_, variation, first, best, {budget, kMostSearches}, context_.settings,
                        ranks_);
    }
    node_.learn(model_, without_bound(best), ranks_);
  }

  void search() {
    const Budget budget{.rounds = node_.task.rounds, .cutoff = node_.task.cutoff};
    const Formulation whole(model_, {node_.objective()});
    node_.rounds_searched = 1;
    if (!context_.has_ram_for(whole)) return;
    const SearchResult result = whole.solve(budget, context_.settings, ranks_);
    node_.learn(model_, result.solution, ranks_);
    node_.statistics = result.statistics;
    node_.rounds_searched = std::max(result.statistics.rounds, node_.rounds_searched);
  }

 private:
  void relax_in_turn(CuttingPlanes& planes) {
    const Cost cutoff = node_.task.cutoff;
    StageDemand demand = demand_of(model_.deployment().schedule(), model_.deployment());
    WholeModelBound found;
    if (node_.covers_multiples && !node_.has_branched) {
      demand.in_flight = 0;
      found = bound_whole_model(planes, demand, cutoff, context_);
      node_.work_bound = found.bound;
    }
    if (found.bound < cutoff) {
      demand.in_flight = 1;
      const WholeModelBound full = bound_whole_model(planes, demand, cutoff, context_);
      found = full.bound >= found.bound ? full
                                        : WholeModelBound{found.bound, found.prices, full.estimate};
    }
    node_.learn(model_, found.bound == kForbidden ? nothing_works() : only_bound(found.bound),
                ranks_);
    try_plans(planes);
    if (found.bound == kForbidden) return;
    if (found.bound >= cutoff) node_.bounded_to = cutoff;
    node_.prices = planes.prices();
    std::stable_partition(node_.prices.begin(), node_.prices.end(),
                          [&](const Prices& one) { return one != found.prices; });
    node_.prospects = {{.estimate = found.estimate}};
    node_.statistics.region_count = 1;
    node_.statistics.nodes_costed = {std::ssize(model_.step().nodes)};
  }

  // Prices the fastest of the relaxations' plans that may fit, or else the smallest.
  void try_plans(const CuttingPlanes& planes) {
    if (planes.relaxations().empty()) return;
    const StepTimer timer(model_.deployment().schedule(),
                          model_.deployment().rules().limits_overlap);
    const auto rank_of = [&](const ChainRelaxation& relaxation) {
      const Load& load = relaxation.loads_before.back();
      return std::pair(std::max(load.state_bytes + load.saved_bytes, static_cast<double>(limit())),
                       timer.time_of({&load.totals, 1}).seconds);
    };
    const ChainRelaxation& best = *std::ranges::min_element(planes.relaxations(), {}, rank_of);
    const bool is_of_use =
        node_.task.cutoff == kForbidden || node_.lower_bound() < node_.task.cutoff;
    if (!is_of_use) return;
    Solution plan{Status::feasible, best.strategies_of(planes.chain()), 0, 0, ""};
    if (!model_.ties().first_breach(plan.strategies)) try_plan(std::move(plan));
  }

  // Each relaxation treats like layers alike, so a plan that just fits is a mixture of several.
  void stitch(CuttingPlanes& planes) {
    const bool is_open = node_.lower_bound() < std::min(node_.task.cutoff, cost_of(node_.best));
    if (planes.relaxations().empty() || !is_open) return;
    std::optional<std::vector<Strategy>> plan = stitch_plan(model_, planes, ranks_);
    if (!plan && !context_.is_out_of_time()) {
      add_thriftier_plan(planes);
      plan = stitch_plan(model_, planes, ranks_);
    }
    if (plan) node_.learn(model_, {Status::feasible, std::move(*plan), 0, 0, ""}, ranks_);
  }

  void try_plan(Solution plan) {
    if (rounded_cost_of(model_, plan.strategies, ranks_) == kForbidden) return;
    const Bytes peak = Accountant(model_, plan.strategies, ranks_).peak_memory();
    node_.least_peak = std::min(node_.least_peak, peak);
    if (peak <= limit()) node_.learn(model_, without_bound(std::move(plan)), ranks_);
  }

  // If this optimum fits, it is the optimum.
  void search_without_memory_limit() {
    const Formulation unlimited(model_, without_memory_limit(model_, node_.objective()));
    if (!context_.has_ram_for(unlimited)) return;
    const SearchResult result = unlimited.solve({.rounds = 4}, context_.settings, ranks_);
    const Solution& solution = result.solution;
    node_.statistics = result.statistics;
    node_.learn(model_, has_plan(solution.status) ? only_bound(solution.lower_bound) : solution,
                ranks_);
    if (has_plan(solution.status)) try_plan(solution);
  }

  Bytes limit() const { return model_.deployment().memory_limit; }

  PlannerNode& node_;
  const TaskContext& context_;
  const TimeModel& model_;
  const Communicator& ranks_;
};

}  // namespace

void run_unstaged_task(PlannerNode& node, const TaskContext& context) {
  UnstagedTasks tasks(node, context);
  switch (node.task.kind) {
    case PlannerTask::Kind::glance:
    case PlannerTask::Kind::bound:
      return tasks.bound();
    case PlannerTask::Kind::baselines:
      return tasks.price_baselines();
    case PlannerTask::Kind::dive:
      return tasks.dive();
    case PlannerTask::Kind::search:
      return tasks.search();
    case PlannerTask::Kind::none:
      return;
  }
}

}  // namespace shardwright
