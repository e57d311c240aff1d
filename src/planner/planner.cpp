#include "planner/planner.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "planner/conclusion.h"
#include "planner/path_branching.h"
#include "planner/saved_plans.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

// The planner decides when a search has gone far enough, since it also knows the other nodes.
SearchSettings without_limits(SearchSettings settings) {
  settings.gap = 0;
  settings.rounds.reset();
  return settings;
}

}  // namespace

Planner::DeepSearch::DeepSearch(std::size_t index, std::shared_ptr<const PricedModel> priced,
                                const SearchSettings& settings, const Communicator& ranks)
    : node(index),
      model(std::move(priced)),
      formulation(*model),
      search(formulation.source(), without_limits(settings), ranks) {}

bool Planner::DeepSearch::has_inexact_tables() const {
  return model->timed() != nullptr && may_need_slower_paths(*model->timed());
}

Planner::Planner(PlannerInput input, const SearchSettings& settings, const Communicator& ranks,
                 Warn warn)
    : input_(std::move(input)),
      settings_(settings),
      ranks_(ranks),
      warn_(std::move(warn)),
      tree_(settings.gap) {
  ranks.fail_together([&] { branching_.emplace(input_, models_, settings.rounds); });
  branching_->start(tree_);
  if (!input_.has_choice()) {
    const std::shared_ptr<const PricedModel> model = model_of(0);
    cost_unit_ = model->cost_unit();
    for (const std::string& warning : model->warnings()) warn_(warning);
    if (const auto reason = model->infeasibility_reason())
      tree_.nodes[0].best = proved_infeasible(*reason);
  }
  look_ahead();
}

void Planner::learn_from(const std::vector<PlannerNode>& roomier) {
  tree_.nodes.clear();
  for (const PlannerNode& known : roomier) {
    // Which other meshes are worth their time depends on the limit.
    if (!known.is_usual) continue;
    PlannerNode node{known.mesh, known.micro_batches, true, known.covers_multiples,
                     known.has_branched};
    node.inherited_bound = known.inherited_bound;
    node.dual = known.dual;
    node.least_peak = known.least_peak;
    node.refusal = known.refusal;
    node.best = known.best.status == Status::infeasible
                    ? known.best
                    : only_bound(std::max(known.best.lower_bound,
                                          known.dual.bound_under(input_.deployment.memory_limit)));
    tree_.nodes.push_back(std::move(node));
  }
  branching_->start(tree_);
  look_ahead();
}

std::shared_ptr<const PricedModel> Planner::model_of(std::size_t node) {
  std::shared_ptr<const PricedModel> model;
  ranks_.fail_together(
      [&] { model = models_.get(tree_.nodes[node].mesh, tree_.nodes[node].micro_batches); });
  return model;
}

std::optional<std::size_t> Planner::next_to_search() const {
  return branching_->next_to_search(tree_, deep_ ? std::optional(deep_->node) : std::nullopt);
}

// New tasks are handed out only after a whole batch, or when a search in depth has had its turn.
// An interrupted run reaches those moments with the same nodes as an uninterrupted one.
void Planner::look_ahead() {
  if (tree_.has_pending_tasks() || (deep_ && next_to_search() == deep_->node)) return;
  fetch_strategies();
  tree_.drop_slow_plans();
  branching_->assign_tasks(tree_);
}

bool Planner::is_finished() {
  if (tree_.has_pending_tasks()) return false;
  const std::optional<std::size_t> next = next_to_search();
  return !next ||
         (deep_ && next == deep_->node && deep_->search.is_finished() && !needs_slower_paths());
}

// True if the plan of the search in depth really costs more than that search takes it to.
bool Planner::needs_slower_paths() const {
  return deep_ && deep_->has_inexact_tables() &&
         cost_of(deep_->search.standing()) < cost_of(tree_.nodes[deep_->node].best);
}

bool Planner::is_time_to_settle_paths() const {
  if (!needs_slower_paths()) return false;
  const Solution relaxed = deep_->search.standing();
  return deep_->search.is_finished() ||
         (is_within(relaxed, settings_.gap) &&
          is_gap_due_to_paths(relaxed, tree_.nodes[deep_->node].best));
}

// Interrupted work is dropped, so that a resumed run takes the course of an uninterrupted one.
void Planner::settle_paths(const Interruption& interruption) {
  SearchSettings settings = settings_;
  if (!interruption.spares_first_task) settings.deadline = interruption.deadline;
  PlannerNode node = tree_.nodes[deep_->node];
  node.best =
      branch_on_paths(*deep_->model->timed(), deep_->solution(), node.best, settings, ranks_);
  node.branched_to_gap = settings.gap;
  if (settings.deadline.has_passed(ranks_)) {
    cut_short_ = {{deep_->node, std::move(node)}};
    return;
  }
  tree_.nodes[deep_->node] = std::move(node);
  has_advanced_ = true;
}

void Planner::run_round(const Interruption& interruption) {
  if (tree_.has_pending_tasks()) {
    run_pending_tasks(interruption);
  } else if (const std::size_t next = next_to_search().value(); !deep_ || deep_->node != next) {
    start_search(next);
  } else if (is_time_to_settle_paths()) {
    settle_paths(interruption);
  } else {
    deep_->search.run_round();
    note_standing();
    has_advanced_ = true;
  }
  look_ahead();
}

void Planner::run_pending_tasks(const Interruption& interruption) {
  const Clock::time_point start = Clock::now();
  cut_short_.clear();
  for (TaskOutcome& outcome :
       run_tasks(tree_.nodes, input_, models_, settings_, interruption, ranks_)) {
    if (outcome.node.task.is_pending()) {
      cut_short_.push_back(std::move(outcome));
      continue;
    }
    tree_.nodes[outcome.index] = std::move(outcome.node);
    has_advanced_ = has_advanced_ || input_.has_choice();
  }
  task_seconds_ += seconds_since(start);
  const auto is_refused = [](const PlannerNode& node) { return !node.refusal.empty(); };
  if (!tree_.has_pending_tasks()) look_ahead();
  if (std::ranges::all_of(tree_.nodes, is_refused)) throw InputError(tree_.nodes.front().refusal);
}

void Planner::start_search(std::size_t node) {
  deep_.reset();
  deep_.emplace(node, model_of(node), settings_, ranks_);
  note_standing();
}

void Planner::note_standing() {
  PlannerNode& node = tree_.nodes[deep_->node];
  Solution found = deep_->search.standing();
  if (has_plan(found.status) && deep_->has_inexact_tables()) {
    found = found.cost < cost_of(node.best)
                ? with_real_cost(*deep_->model->timed(), deep_->solution(), ranks_)
                : only_bound(found.lower_bound);
  }
  node.best = combined(std::move(node.best), found);
  node.statistics = deep_->search.statistics();
  node.rounds_searched = std::max(node.rounds_searched, node.statistics.rounds);
}

// Undoing presolve takes time on a large graph, so a round notes only its plan's cost.
void Planner::fetch_strategies() {
  if (!deep_) return;
  Solution& best = tree_.nodes[deep_->node].best;
  if (!has_plan(best.status) || !best.strategies.empty() ||
      best.cost != cost_of(deep_->search.standing()))
    return;
  best.strategies = deep_->solution().strategies;
}

// While meshes are still being added, the bound of those so far says nothing of the final plan.
Solution Planner::standing() const {
  const bool may_add_meshes = input_.chooses_mesh && tree_.has_pending_tasks();
  return may_add_meshes ? without_bound(tree_.standing()) : tree_.standing();
}

// The rounds of the deepest search. Solving a relaxation counts as a round if it settles the
// matter, or is one of many.
std::int64_t Planner::rounds() const {
  const Cost cutoff = tree_.cutoff();
  std::int64_t most = 0;
  for (const PlannerNode& node : tree_.nodes) {
    const bool counts_as_round = node.relaxations_solved > 0 &&
                                 (input_.has_choice() || (has_plan(node.best.status) &&
                                                          !Configurations::is_open(node, cutoff)));
    most = std::max({most, node.rounds_searched, std::int64_t{counts_as_round ? 1 : 0}});
  }
  return most;
}

std::string Planner::activity() const {
  if (!input_.has_choice()) return rounds() == 0 ? "before the first round" : "";
  if (!tree_.has_pending_tasks()) return "";
  return fmt::format("{} of {} configurations bounded",
                     std::ranges::count_if(tree_.nodes, &PlannerNode::is_bounded),
                     tree_.nodes.size());
}

SearchSummary Planner::summarise() {
  fetch_strategies();
  Solution best = standing();
  best.strategies = tree_.nodes[tree_.best()].best.strategies;
  if (deep_ && !deep_->fingerprint) deep_->fingerprint = deep_->search.fingerprint();
  return {std::move(best), deep_ ? *deep_->fingerprint : 0, true, rounds()};
}

std::optional<std::size_t> Planner::persist_nodes(Archive& archive,
                                                  std::optional<std::size_t> searched) {
  const Columns columns(archive, "planner/");
  columns.length("nodes", tree_.nodes);
  for (PlannerNode& node : tree_.nodes) node.persist(columns / "nodes");
  std::size_t index = searched.value_or(tree_.nodes.size());
  columns.number("searched_node", index);
  if (tree_.nodes.empty()) throw InputError("its planner has no configuration");
  return index < tree_.nodes.size() ? std::optional(index) : std::nullopt;
}

void Planner::save(Archive& archive) {
  if (ranks_.rank() == 0) persist_nodes(archive, deep_ ? std::optional(deep_->node) : std::nullopt);
  if (deep_) deep_->search.persist(archive);
}

std::optional<std::size_t> Planner::load_nodes(const SearchSummary& saved,
                                               const StateLoader& load) {
  std::optional<std::size_t> searched;
  if (saved.has_planner_state) {
    load([&](Archive& archive) { searched = persist_nodes(archive, std::nullopt); });
    const PlannerNode& best = tree_.nodes[tree_.best()];
    if (has_plan(best.best.status) && !is_plan_of(*model_of(tree_.best()), best.best, ranks_)) {
      throw InputError(std::string(kOtherPricesComplaint));
    }
  } else if (std::optional<PlannerNode> found =
                 migrate_first_format(saved.best, input_, *branching_, ranks_)) {
    searched = branching_->add(found->mesh, found->micro_batches, tree_);
    PlannerNode& node = tree_.nodes[*searched];
    node.best = combined(std::move(node.best), found->best);
    node.rounds_searched = saved.rounds;
  }
  return searched;
}

void Planner::resume(const SearchSummary& saved, const StateLoader& load) {
  const std::optional<std::size_t> searched = load_nodes(saved, load);
  if (searched && !model_of(*searched)->infeasibility_reason()) {
    deep_.emplace(*searched, model_of(*searched), settings_, ranks_);
    if (deep_->search.fingerprint() == saved.fingerprint) {
      load([&](Archive& archive) { deep_->search.persist(archive); });
    } else if (Configurations::is_open(tree_.nodes[*searched], kForbidden)) {
      warn_(std::string(kRestartWarning));
    }
    note_standing();
  }
  look_ahead();
}

void Planner::restore(const SearchSummary& saved, const StateLoader& load) {
  load_nodes(saved, load);
  // The first format holds nothing of the baselines and the usual meshes, which its release worked
  // out again each time.
  const auto is_due = [](const PlannerNode& node) {
    return node.is_usual && node.task.is_pending();
  };
  while (!saved.has_planner_state && std::ranges::any_of(tree_.nodes, is_due)) run_round({});
}

Plan Planner::plan(const Deadline& deadline) {
  settings_.deadline = deadline;
  fetch_strategies();
  // A search that ran out of rounds has not come to this yet.
  if (needs_slower_paths() && !tree_.is_exhausted(tree_.nodes[deep_->node]) &&
      !settings_.deadline.has_passed(ranks_) && cut_short_.empty()) {
    settle_paths({settings_.deadline});
  }
  deep_.reset();  // The plan needs the room.
  for (TaskOutcome& outcome : cut_short_) tree_.nodes[outcome.index] = std::move(outcome.node);
  cut_short_.clear();
  const std::shared_ptr<const PricedModel> model = model_of(tree_.best());
  if (input_.has_choice()) {
    for (const std::string& warning : model->warnings()) warn_(warning);
  }
  Plan plan = conclude({input_, *branching_, *model, settings_, ranks_}, tree_);
  plan.run.rounds = rounds();
  plan.run.phase_seconds.emplace_back("survey", task_seconds_);
  record_statistics(tree_.nodes[tree_.best()].statistics, ranks_, plan.run);
  return plan;
}

}  // namespace shardwright
