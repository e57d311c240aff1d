#include "planner/tasks.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <cmath>

#include "partition/mpi/rank_groups.h"
#include "plan/time/breakdown.h"
#include "planner/model_bounds.h"
#include "planner/path_branching.h"
#include "planner/recipes.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

// Does one node's task on one group of ranks.
class TaskRunner {
 public:
  TaskRunner(PlannerNode& node, const PricedModel& model, const SearchSettings& settings,
             const Communicator& ranks)
      : node_(node), priced_(model), model_(*model.timed()), settings_(settings), ranks_(ranks) {}

  void run() {
    if (node_.task.solves_relaxation) solve_relaxation(node_.task.cost_per_byte);
    if (node_.task.prices_baselines) price_baselines();
    if (node_.task.search_rounds > 0) search();
  }

 private:
  Bytes limit() const { return model_.deployment().memory_limit; }
  void learn(const Solution& solution) {
    node_.best = combined(std::move(node_.best), with_real_cost(model_, solution, ranks_));
  }

  void solve_relaxation(double cost_per_byte) {
    // A plan at the price 0 may prove to be the optimum. At other prices only the bound matters.
    const double cutoff =
        static_cast<double>(node_.task.cutoff) + cost_per_byte * static_cast<double>(limit());
    const Budget budget{.rounds = 4,
                        .gap = cost_per_byte == 0 ? 0 : 1e-3,
                        .cutoff = cutoff < static_cast<double>(kLargestCost)
                                      ? static_cast<Cost>(cutoff) + 2
                                      : kForbidden};
    const std::unique_ptr<Formulation> relaxation =
        cost_per_byte == 0 ? without_memory_limit(model_)
                           : std::make_unique<Formulation>(
                                 model_, MemoryPenalty{peak_of_activations(model_), cost_per_byte});
    const SearchResult result = relaxation->solve(budget, settings_, ranks_);
    const Solution& solution = result.solution;
    node_.statistics = result.statistics;
    ++node_.relaxations_solved;
    if (solution.status == Status::infeasible) return learn(solution);
    MemoryDual::Sample sample{cost_per_byte, solution.lower_bound};
    if (has_plan(solution.status)) measure(solution, sample);
    node_.dual.samples.push_back(sample);
    learn(only_bound(node_.dual.bound_under(limit())));
  }

  // Fills in the cost and memory of the relaxation's plan, and keeps that plan if it fits.
  void measure(Solution solution, MemoryDual::Sample& sample) {
    const Breakdown breakdown = break_down(model_, solution.strategies, ranks_);
    const bool is_priced = sample.cost_per_byte > 0;
    const auto with_memory = static_cast<double>(solution.cost);
    if (is_priced) solution.cost = rounded_cost_of(model_, solution.strategies);
    sample.cost = static_cast<double>(solution.cost);
    sample.bytes = is_priced ? (with_memory - sample.cost) / sample.cost_per_byte
                             : static_cast<double>(breakdown.peak_memory());
    node_.least_peak = std::min(node_.least_peak, breakdown.peak_memory());
    if (breakdown.peak_memory() <= limit()) learn(without_bound(std::move(solution)));
  }

  void price_baselines() {
    for (const NamedRecipe& recipe : baselines_for(model_)) {
      if (settings_.deadline.has_passed(ranks_)) return;
      const std::optional<PricedRecipe> priced = price_recipe(model_, recipe);
      if (!priced) continue;
      node_.least_peak = std::min(node_.least_peak, priced->figures.breakdown.peak_memory());
      node_.baselines.push_back(priced->figures);
      if (priced->figures.fits) learn(without_bound(priced->solution));
    }
    node_.has_baselines = true;
  }

  void search() {
    const Budget budget{.rounds = node_.task.search_rounds, .cutoff = node_.task.cutoff};
    const SearchResult result = Formulation(priced_).solve(budget, settings_, ranks_);
    learn(result.solution);
    node_.statistics = result.statistics;
    node_.rounds_searched = std::max<std::int64_t>(result.statistics.rounds, 1);
  }

  PlannerNode& node_;
  const PricedModel& priced_;
  const TimeModel& model_;
  const SearchSettings& settings_;
  const Communicator& ranks_;
};

void run_task(PlannerNode& node, ModelCache& models, const SearchSettings& settings,
              const Communicator& ranks) {
  try {
    std::shared_ptr<const PricedModel> model;
    ranks.fail_together([&] { model = models.get(node.mesh, node.micro_batches); });
    if (const std::optional<std::string> reason = model->infeasibility_reason()) {
      node.best = proved_infeasible(*reason);
      node.relaxations_solved = 1;
    } else {
      TaskRunner(node, *model, settings, ranks).run();
    }
  } catch (const InputError& error) {
    node.refusal = error.what();
  }
  if (!settings.deadline.has_passed(ranks)) node.task = {};
}

// In proportion to measured times. Each axis multiplies the strategies of a node, and so the
// tables.
double estimated_work(const PlannerNode& node) {
  constexpr double kPerAxis = 5;
  constexpr double kWithRecomputation = 2;
  constexpr double kSearch = 8;
  const PlannerTask& task = node.task;
  double tables = task.search_rounds > 0 ? kSearch : 0;
  if (task.solves_relaxation) tables += task.cost_per_byte > 0 ? kWithRecomputation : 1;
  const double growth = std::pow(kPerAxis, static_cast<double>(node.mesh.axis_count()) - 2);
  return 1 + tables * growth + (task.prices_baselines ? 2 : 0);
}

}  // namespace

std::vector<TaskOutcome> run_tasks(const std::vector<PlannerNode>& nodes, const PlannerInput& input,
                                   ModelCache& models, const SearchSettings& settings,
                                   const Interruption& interruption, const Communicator& ranks) {
  std::vector<std::size_t> pending;
  std::vector<double> work;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    if (!nodes[index].task.is_pending()) continue;
    pending.push_back(index);
    work.push_back(estimated_work(nodes[index]));
  }
  // One problem of a very large graph needs the memory of all ranks.
  if (is_very_large(*input.graph)) work.resize(1);
  const RankGroup group = deal_to_groups(work, ranks);

  std::vector<Buffer> results(group.jobs.size());
  const auto run = [&](std::size_t i) {
    SearchSettings own = settings;
    own.deadline = i == 0 && interruption.spares_first_task ? Deadline() : interruption.deadline;
    if (own.deadline.has_passed(group.ranks)) return;
    const std::size_t index = pending[group.jobs[i]];
    PlannerNode node = nodes[index];
    run_task(node, models, own, group.ranks);
    if (group.ranks.rank() > 0) return;
    pack(index, results[i]);
    pack(to_bytes(std::move(node)), results[i]);
  };
  if (group.ranks.size() == 1 && is_small(*input.graph)) {
    // Isolation keeps a thread that waits within one task from starting on another.
    const auto run_isolated = [&](std::size_t i) {
      tbb::this_task_arena::isolate([&] { run(i); });
    };
    tbb::parallel_for(std::size_t{0}, results.size(), run_isolated, tbb::simple_partitioner());
  } else {
    for (std::size_t i = 0; i < results.size(); ++i) run(i);
  }

  std::vector<TaskOutcome> outcomes;
  for (const Buffer& result : ranks.all_gather(std::move(results))) {
    if (result.empty()) continue;
    std::span<const std::byte> bytes = result;
    std::size_t index = 0;
    Buffer node;
    unpack(bytes, index);
    unpack(bytes, node);
    outcomes.push_back({index, node_from_bytes(node)});
  }
  return outcomes;
}

}  // namespace shardwright
