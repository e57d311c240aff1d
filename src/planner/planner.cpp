#include "planner/planner.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "planner/conclusion.h"
#include "planner/min_max.h"
#include "planner/path_branching.h"
#include "planner/real_cost.h"
#include "planner/saved_plans.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

constexpr int kSearchesToSettle = 40;

// The planner decides when a search has gone far enough, since it also knows the other nodes.
SearchSettings without_limits(SearchSettings settings) {
  settings.gap = 0;
  settings.rounds.reset();
  return settings;
}

}  // namespace

Planner::DeepSearch::DeepSearch(std::size_t index, std::shared_ptr<const PricedModel> priced,
                                Objective weights, const SearchSettings& settings,
                                const Communicator& ranks)
    : node(index),
      model(std::move(priced)),
      objective(std::move(weights)),
      formulation(objective.empty()
                      ? std::make_unique<Formulation>(*model)
                      : std::make_unique<Formulation>(*model->timed(), Variation{objective})),
      search(formulation->source(), without_limits(settings), ranks) {}

Planner::Planner(PlannerInput input, const SearchSettings& settings, const Communicator& ranks,
                 Warn warn)
    : input_(std::move(input)),
      settings_(settings),
      ranks_(ranks),
      warn_(std::move(warn)),
      tree_(settings.gap) {
  ranks.fail_together([&] { space_.emplace(input_, models_); });
  branching_.emplace(input_, *space_, settings.rounds);
  space_->start(tree_);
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
    PlannerNode node{known, true, known.covers_multiples, known.has_branched};
    node.inherited_bound = known.inherited_bound;
    node.work_bound = known.work_bound;
    node.refusal = known.refusal;
    node.best =
        known.best.status == Status::infeasible ? known.best : only_bound(known.best.lower_bound);
    tree_.nodes.push_back(std::move(node));
  }
  space_->start(tree_);
  look_ahead();
}

std::shared_ptr<const PricedModel> Planner::model_of(std::size_t node) {
  std::shared_ptr<const PricedModel> model;
  ranks_.fail_together([&] { model = models_.get_cut(tree_.nodes[node]); });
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
         (deep_ && next == deep_->node && deep_->search.is_finished() && !are_tables_too_low());
}

// True if the plan of the search in depth really costs more than that search takes it to.
bool Planner::are_tables_too_low() const {
  return deep_ && deep_->model->timed() != nullptr &&
         cost_of(deep_->search.standing()) < cost_of(tree_.nodes[deep_->node].best);
}

bool Planner::is_time_to_settle() const {
  if (!are_tables_too_low()) return false;
  const Solution relaxed = deep_->search.standing();
  return deep_->search.is_finished() ||
         (is_within(relaxed, settings_.gap) &&
          is_gap_due_to_tables(relaxed, tree_.nodes[deep_->node].best, 0));
}

// Interrupted work is dropped, so that a resumed run takes the course of an uninterrupted one.
void Planner::settle(const Interruption& interruption) {
  SearchSettings settings = settings_;
  if (!interruption.spares_first_task) settings.deadline = interruption.deadline;
  PlannerNode node = tree_.nodes[deep_->node];
  const TimeModel& model = *deep_->model->timed();
  const Solution relaxed = deep_->solution();
  if (is_gap_due_to_tables(relaxed, node.best, settings.gap)) {
    const MinMaxBudget budget{{rounds_to_settle(model, settings), settings.gap}, kSearchesToSettle};
    node.best = narrow_gap(model, {deep_->objective}, relaxed, node.best, budget, settings, ranks_);
  }
  node.best = branch_on_paths(model, deep_->objective, relaxed, node.best, settings, ranks_);
  node.settled_to_gap = settings.gap;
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
  } else if (is_time_to_settle()) {
    settle(interruption);
  } else {
    deep_->search.run_round();
    note_standing();
    has_advanced_ = true;
  }
  look_ahead();
}

void Planner::run_pending_tasks(const Interruption& interruption) {
  const Clock::time_point start = Clock::now();
  // On a given mesh the tasks are short beside a round, unless the graph is very large.
  const bool is_worth_saving = input_.has_choice() || is_very_large(*input_.graph);
  cut_short_.clear();
  for (TaskOutcome& outcome :
       run_tasks(tree_.nodes, input_, models_, settings_, interruption, ranks_)) {
    if (outcome.node.task.is_pending()) {
      cut_short_.push_back(std::move(outcome));
      continue;
    }
    tree_.nodes[outcome.index] = std::move(outcome.node);
    has_advanced_ = has_advanced_ || is_worth_saving;
  }
  task_seconds_ += seconds_since(start);
  if (!tree_.has_pending_tasks()) look_ahead();
  // A refused node is the best only if all are refused.
  const std::string& refusal = tree_.nodes[tree_.best()].refusal;
  if (!refusal.empty()) throw InputError(refusal);
}

// Without the RAM, the run ends on the plan that it has. If it has none, that is an error.
bool Planner::has_ram_to_search(std::size_t node) {
  const std::shared_ptr<const PricedModel> model = model_of(node);
  double needed = 0;
  ranks_.fail_together([&] { needed = Formulation(*model).ram_needed_on(ranks_); });
  if (needed <= input_.ram.bytes_per_rank) return true;
  const std::string shortage = fmt::format(
      "searching the mesh {} needs {}; spread the ranks over more hosts, or give fewer mesh axes",
      tree_.nodes[node].mesh.to_string(), input_.ram.shortage_text(needed));
  if (!has_plan(tree_.standing().status)) throw InputError(input_.file_name + ": " + shortage);
  warn_("the gap is not narrowed further, since " + shortage);
  tree_.nodes[node].lacks_ram = true;
  return false;
}

void Planner::start_search(std::size_t node) {
  deep_.reset();
  if (!has_ram_to_search(node)) return;
  deep_.emplace(node, model_of(node), tree_.nodes[node].objective(), settings_, ranks_);
  note_standing();
}

void Planner::note_standing() {
  PlannerNode& node = tree_.nodes[deep_->node];
  const Solution found = deep_->search.standing();
  if (const TimeModel* timed = deep_->model->timed(); timed == nullptr) {
    node.best = combined(std::move(node.best), found);
  } else if (has_plan(found.status) &&
             found.cost >= std::min(cost_of(node.best), deep_->priced_cost)) {
    node.learn(*timed, only_bound(found.lower_bound), ranks_);
  } else {
    deep_->priced_cost = cost_of(found);
    node.learn(*timed, deep_->solution(), ranks_);
  }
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
    const bool counts_as_round =
        node.bounded_to > 0 && (input_.has_choice() || (has_plan(node.best.status) &&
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
                 migrate_first_format(saved.best, input_, *space_, ranks_)) {
    searched = space_->add(*found, tree_);
    PlannerNode& node = tree_.nodes[*searched];
    node.best = combined(std::move(node.best), found->best);
    node.rounds_searched = saved.rounds;
  }
  return searched;
}

void Planner::resume(const SearchSummary& saved, const StateLoader& load) {
  const std::optional<std::size_t> searched = load_nodes(saved, load);
  if (searched && tree_.nodes[*searched].stages == 1 &&
      !model_of(*searched)->infeasibility_reason()) {
    deep_.emplace(*searched, model_of(*searched), tree_.nodes[*searched].objective(), settings_,
                  ranks_);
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
  if (are_tables_too_low() && !tree_.is_exhausted(tree_.nodes[deep_->node]) &&
      !settings_.deadline.has_passed(ranks_) && cut_short_.empty()) {
    settle({settings_.deadline});
  }
  deep_.reset();  // The plan needs the room.
  for (TaskOutcome& outcome : cut_short_) tree_.nodes[outcome.index] = std::move(outcome.node);
  cut_short_.clear();
  const std::shared_ptr<const PricedModel> model = model_of(tree_.best());
  if (input_.has_choice()) {
    for (const std::string& warning : model->warnings()) warn_(warning);
  }
  const std::int64_t rounds_of_search = rounds();
  Plan plan = conclude({input_, *space_, *model, models_.chains(), settings_, ranks_}, tree_);
  plan.run.rounds = rounds_of_search;
  plan.run.phase_seconds.emplace_back("survey", task_seconds_);
  record_statistics(tree_.nodes[tree_.best()].statistics, ranks_, plan.run);
  return plan;
}

}  // namespace shardwright
