#include "planner/tasks.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <cmath>

#include "partition/mpi/rank_groups.h"
#include "planner/pipeline/staged_tasks.h"
#include "planner/solutions.h"
#include "planner/unstaged_tasks.h"

namespace shardwright {
namespace {

void run_task(PlannerNode& node, const PlannerInput& input, ModelCache& models,
              const SearchSettings& settings, const Communicator& ranks) {
  try {
    std::shared_ptr<const PricedModel> model;
    ranks.fail_together([&] { model = models.get(node); });
    if (const std::optional<std::string> reason = model->infeasibility_reason()) {
      node.best = proved_infeasible(*reason);
      node.bounded_to = kForbidden;
    } else {
      const TaskContext context{input, *model->timed(), models.chains(), settings, ranks};
      node.stages == 1 ? run_unstaged_task(node, context) : run_staged_task(node, context);
    }
  } catch (const InputError& error) {
    node.refusal = error.what();
  }
  if (!settings.deadline.has_passed(ranks)) node.task = {};
}

// In proportion to measured times. Each axis multiplies the strategies of a node, and so the
// tables. With fewer micro-batches the memory limit binds harder, and takes more relaxations.
double estimated_work(const PlannerNode& node) {
  constexpr double kPerAxis = 10;
  // By kind of task: the work that does not depend on the mesh, and the rest on two axes.
  constexpr std::array<std::array<double, 2>, 6> kWork{
      {{0, 0}, {0.5, 0.2}, {1, 1}, {4, 0.5}, {6, 1}, {2, 20}}};
  const auto [fixed, by_mesh] = kWork.at(static_cast<std::size_t>(node.task.kind));
  const double tables = std::pow(kPerAxis, static_cast<double>(node.mesh.axis_count()) - 2);
  return fixed + by_mesh * tables * (1 + 1 / static_cast<double>(node.micro_batches));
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
    run_task(node, input, models, own, group.ranks);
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
