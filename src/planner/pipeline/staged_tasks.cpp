#include "planner/pipeline/staged_tasks.h"

#include <cmath>

#include "plan/time/accountant.h"
#include "plan/time/choices.h"
#include "planner/min_max.h"
#include "planner/pipeline/staged_bound.h"
#include "planner/pipeline/usual_cuts.h"
#include "planner/real_cost.h"
#include "planner/relaxation/stitching.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

// How many schedules get a plan: when a node is bounded, and if it is still open at the end.
constexpr std::size_t kSchedulesAtFirst = 3;
constexpr std::size_t kSchedulesAtLast = 8;

Pipeline pipeline_of(const Schedule& schedule, Cuts cuts) {
  return {schedule.stages, schedule.kind, schedule.chunks, std::move(cuts)};
}

class StagedTasks {
 public:
  StagedTasks(PlannerNode& node, const TaskContext& context)
      : node_(node),
        context_(context),
        model_(context.model),
        ranks_(context.ranks),
        planes_(node.task.kind <= PlannerTask::Kind::bound
                    ? CuttingPlanes(model_, context.chains, ranks_)
                    : restore_planes(node, context)),
        floors_(model_, planes_.chain()),
        schedules_(context.input.pipelines.schedules_for(model_.deployment().schedule(),
                                                         floors_.block_count())) {}

  void glance() {
    const Cost bound = bound_by_work();
    learn_bound(bound);
    node_.bounded_to = std::max<Cost>(bound, 1);
  }

  void bound() {
    const Cost cutoff = node_.task.cutoff;
    node_.bounded_to = kForbidden;
    node_.prospects.clear();
    Cost bound = bound_by_work();
    if (bound < cutoff) {
      StagedBound staged(planes_, floors_, schedules_, context_);
      bound = staged.run(std::max(bound, node_.lower_bound()), cutoff, CutSearch::Effort::quick);
      estimate(staged.open_schedules());
      stitch_plans(kSchedulesAtFirst, context_.settings.gap / 4);
    }
    learn_bound(bound);
    if (cutoff == kForbidden) note_smallest_plan();
    if (bound >= cutoff) node_.bounded_to = cutoff;
    node_.prices = planes_.prices();
    node_.statistics.region_count = 1;
    node_.statistics.nodes_costed = {std::ssize(model_.step().nodes)};
  }

  void dive() {
    if (node_.prospects.empty()) return;
    const Schedule schedule = schedule_of(node_.prospects.front());
    node_.prospects.clear();
    if (std::ranges::count(schedules_, schedule) == 0) return;
    add_thriftier_plan(planes_);
    const CutEstimate cuts = CutChoice(schedule, planes_, floors_).best_cuts();
    if (cost_of_seconds(cuts.seconds) >= node_.task.cutoff) return;
    const TimeModel cut(model_, pipeline_of(schedule, cuts.cuts));
    const Formulation nearby(cut, {cuts.objective, planes_.strategies_in_use()});
    if (!context_.has_ram_for(nearby)) return;
    const SearchResult result =
        nearby.solve({node_.task.rounds, context_.settings.gap / 10}, context_.settings, ranks_);
    node_.learn(cut, without_bound(result.solution), ranks_);
  }

  void price_baselines() {
    const std::vector<NodeChoice> choices = count_choices(
        model_, node_.best.strategies.empty() ? thriftiest_plan() : node_.best.strategies, ranks_);
    add_uniform_pipelines(nearest_recipe(model_, choices));
    node_.has_baselines = true;
  }

  // Tries harder to rule the cuts out, and then searches those that remain, a few in each task. On
  // a large model there are too many, and the node keeps its gap.
  void search() {
    constexpr double kWorkOfAll = 20'000;
    constexpr double kWorkOfTask = 2'000;
    const double work = size_of_problem(model_);
    CutProof& proof = node_.proof;
    if (proof.cutoff == 0) {
      bound_thoroughly();
      if (node_.lower_bound() >= node_.task.cutoff) return;
      proof = {node_.task.cutoff};
    }
    const std::optional<std::vector<Pipeline>> open = list_open(proof.cutoff, kWorkOfAll / work);
    const std::int64_t count = open ? std::ssize(*open) : 0;
    const std::int64_t end =
        std::min<std::int64_t>(count, proof.searched_count + 1 + kWorkOfTask / work);
    for (; proof.searched_count < end && !context_.is_out_of_time(); ++proof.searched_count) {
      proof.least_bound = std::min(proof.least_bound, search_cuts(open->at(proof.searched_count)));
    }
    if (proof.searched_count < count) return;
    if (open) learn_bound(std::min(proof.cutoff, proof.least_bound));
    proof = {};
    node_.settled_to_gap = context_.settings.gap;
  }

 private:
  void learn_bound(Cost bound) {
    node_.learn(model_, bound == kForbidden ? nothing_works() : only_bound(bound), ranks_);
  }

  void bound_thoroughly() {
    StagedBound staged(planes_, floors_, schedules_, context_);
    learn_bound(staged.run(node_.lower_bound(), node_.task.cutoff, CutSearch::Effort::thorough));
    node_.prices = planes_.prices();
    if (node_.lower_bound() >= node_.task.cutoff) return;
    estimate(staged.open_schedules());
    stitch_plans(kSchedulesAtLast, 0);
  }

  Schedule schedule_of(const Prospect& prospect) const {
    Schedule schedule = model_.deployment().schedule();
    schedule.kind = prospect.kind;
    schedule.chunks = prospect.chunks;
    return schedule;
  }

  // Tries the schedules whose estimates come near the best plan. Better cuts may yet beat it.
  void stitch_plans(std::size_t most_schedules, double least_gain) {
    constexpr double kMostGainByCuts = 0.02;
    constexpr double kMostErrorOfEstimate = 0.005;
    bool has_thriftier_plan = false;
    for (const Prospect& prospect :
         std::span(node_.prospects).first(std::min(most_schedules, node_.prospects.size()))) {
      const Cost to_beat =
          cutoff_below(std::min(node_.task.plan_to_beat, cost_of(node_.best)), least_gain);
      if (cutoff_below(prospect.estimate, kMostGainByCuts) >= to_beat || context_.is_out_of_time())
        return;
      const Schedule schedule = schedule_of(prospect);
      const CutEstimate cuts = CutChoice(schedule, planes_, floors_).best_cuts();
      if (cutoff_below(cost_of_seconds(cuts.seconds), kMostErrorOfEstimate) >= to_beat) continue;
      if (!std::exchange(has_thriftier_plan, true)) add_thriftier_plan(planes_);
      const TimeModel cut(model_, pipeline_of(schedule, cuts.cuts));
      if (auto strategies = stitch_plan(cut, planes_, ranks_))
        node_.learn(cut, {Status::feasible, std::move(*strategies), 0, 0, ""}, ranks_);
    }
  }

  // The mean of the stages, without a bubble and without the activations' memory.
  Cost bound_by_work() {
    if (!planes_.add({.passes = 1})) return kForbidden;
    const auto passes = static_cast<double>(node_.micro_batches);
    Cost bound = cost_of_seconds(passes * planes_.relaxations().front().cost / node_.stages);
    const Cost cutoff = node_.task.cutoff;
    if (bound < cutoff && node_.covers_multiples && !node_.has_branched) {
      const auto memory = static_cast<double>(model_.deployment().memory_limit);
      const StageDemand demand{.passes = passes,
                               .in_flight = 0,
                               .memory_limit = node_.stages * memory,
                               .limits_overlap = false};
      const Cost sum_cutoff =
          cutoff < kLargestCost / node_.stages ? cutoff * node_.stages : kForbidden;
      const Cost sum = bound_whole_model(planes_, demand, sum_cutoff, context_).bound;
      bound = sum == kForbidden ? sum : std::max(bound, sum / node_.stages);
    }
    node_.work_bound = std::max(node_.work_bound, bound);
    return bound;
  }

  void estimate(std::span<const Schedule> schedules) {
    node_.prospects.clear();
    for (const Schedule& schedule : schedules) {
      if (!ScheduleSimulation::can_simulate(schedule) || context_.is_out_of_time()) continue;
      const CutChoice choice(schedule, planes_, floors_);
      const double seconds = choice.estimate(choice.balanced_cuts()).seconds;
      node_.prospects.push_back({schedule.kind, schedule.chunks, cost_of_seconds(seconds)});
    }
    std::ranges::stable_sort(node_.prospects, {}, [](const Prospect& one) {
      return std::tuple(one.estimate, one.chunks, one.kind == ScheduleKind::gpipe, one.kind);
    });
  }

  std::vector<Strategy> thriftiest_plan() const {
    const auto bytes_of = [&](const ChainRelaxation& one) {
      return one.loads_before.back().state_bytes +
             node_.stages * one.loads_before.back().saved_bytes;
    };
    return std::ranges::min_element(planes_.relaxations(), {}, bytes_of)
        ->strategies_of(planes_.chain());
  }

  // If nothing fits, the explanation starts from the node that comes nearest.
  void note_smallest_plan() {
    if (schedules_.empty() || planes_.relaxations().empty() || has_plan(node_.best.status) ||
        !ScheduleSimulation::can_simulate(schedules_.front())) {
      return;
    }
    const Schedule& schedule = schedules_.front();
    node_.pipeline = pipeline_of(schedule, CutChoice(schedule, planes_, floors_).balanced_cuts());
    node_.least_peak =
        Accountant(TimeModel(model_, node_.pipeline), thriftiest_plan(), ranks_).peak_memory();
  }

  // What people run: one recipe for all layers, and the stack's usual cuts. It is priced
  // under the schedules that seem to suit such cuts best.
  void add_uniform_pipelines(const Recipe& recipe) {
    constexpr std::size_t kMostSchedules = 2;
    const LayerCuts layers(model_.analysis());
    std::multimap<double, Pipeline> by_estimate;
    for (const Schedule& schedule : schedules_) {
      if (!ScheduleSimulation::can_simulate(schedule)) continue;
      CutEstimate usual = CutChoice(schedule, planes_, floors_)
                              .estimate(usual_cuts(model_, layers, schedule.part_count()));
      by_estimate.emplace(usual.seconds, pipeline_of(schedule, std::move(usual.cuts)));
    }
    while (by_estimate.size() > kMostSchedules) by_estimate.erase(std::prev(by_estimate.end()));
    for (const auto& [seconds, pipeline] : by_estimate) {
      const TimeModel even(model_, pipeline);
      std::optional<PricedRecipe> priced =
          RecipeSolver(even, context_.chains, ranks_).price_nearest(recipe);
      if (!priced) return;
      priced->figures.name = "uniform pipeline";
      add_baseline(even, std::move(*priced), ranks_, node_);
    }
  }

  // Returns nothing if there are more than `most`.
  std::optional<std::vector<Pipeline>> list_open(Cost cutoff, double most) const {
    std::vector<Pipeline> open;
    for (const Schedule& schedule : schedules_) {
      const std::size_t room = ScheduleSimulation::can_simulate(schedule)
                                   ? static_cast<std::size_t>(most) - open.size()
                                   : 0;
      const auto cuts = CutSearch(schedule, planes_, floors_).list(seconds_of_cutoff(cutoff), room);
      if (!cuts) return std::nullopt;
      for (const Cuts& one : *cuts) open.push_back(pipeline_of(schedule, one));
    }
    return open;
  }

  Objective critical_function_of(const TimeModel& cut) const {
    const Deployment& deployment = cut.deployment();
    return CutChoice(deployment.schedule(), planes_, floors_)
        .estimate(deployment.pipeline.first_blocks)
        .critical;
  }

  // Returns a bound for these cuts.
  Cost search_cuts(const Pipeline& pipeline) {
    constexpr int kMostSearches = 60;
    const TimeModel cut(model_, pipeline);
    const Cost cutoff =
        std::min(node_.task.cutoff, cutoff_below(cost_of(node_.best), context_.settings.gap));
    const Budget budget{rounds_to_settle(model_, context_.settings), context_.settings.gap, cutoff};
    const Variation variation{critical_function_of(cut)};
    const Solution first =
        Formulation(cut, variation).solve(budget, context_.settings, ranks_).solution;
    Solution best = with_finding(cut, nothing_found(), first, ranks_);
    best =
        narrow_gap(cut, variation, first, best, {budget, kMostSearches}, context_.settings, ranks_);
    node_.learn(cut, without_bound(best), ranks_);
    return bound_of(best);
  }

  PlannerNode& node_;
  const TaskContext& context_;
  const TimeModel& model_;
  const Communicator& ranks_;
  CuttingPlanes planes_;
  ChainFloors floors_;
  std::vector<Schedule> schedules_;
};

}  // namespace

void run_staged_task(PlannerNode& node, const TaskContext& context) {
  StagedTasks tasks(node, context);
  if (node.task.kind == PlannerTask::Kind::glance) tasks.glance();
  if (node.task.kind == PlannerTask::Kind::bound) tasks.bound();
  if (node.task.kind == PlannerTask::Kind::baselines) tasks.price_baselines();
  if (node.task.kind == PlannerTask::Kind::dive) tasks.dive();
  if (node.task.kind == PlannerTask::Kind::search) tasks.search();
}

}  // namespace shardwright
