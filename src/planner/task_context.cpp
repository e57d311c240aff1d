#include "planner/task_context.h"

#include "planner/real_cost.h"
#include "planner/solutions.h"

namespace shardwright {

WholeModelBound bound_whole_model(CuttingPlanes& planes, const StageDemand& demand, Cost cutoff,
                                  const TaskContext& context) {
  constexpr int kMostRelaxations = 16;
  // Where the layers all differ, one more relaxation takes too long to spend on a small gain.
  const bool is_slow = planes.chain().patterns.size() > kMostBlocks;
  const double tolerance = std::max(context.settings.gap / (is_slow ? 2 : 10), 1e-9);
  WholeModelBound result;
  Prices next{.passes = demand.passes, .update = 1};
  for (int count = 0; count <= kMostRelaxations; ++count) {
    if (!planes.relaxations().empty()) {
      std::vector<Load> loads;
      for (const ChainRelaxation& one : planes.relaxations())
        loads.push_back(one.loads_before.back());
      const Mixture mixture = planes.mixture_for(loads, demand);
      result.estimate = cost_of_seconds(mixture.seconds);
      const bool is_tight =
          mixture.overflow == 0 && result.bound >= cutoff_below(result.estimate, tolerance);
      if (is_tight || result.bound >= cutoff || count == kMostRelaxations ||
          context.is_out_of_time())
        break;
      next = planes.next_prices(mixture, demand);
    }
    if (!planes.add(next)) return {kForbidden};
    const double seconds = planes.find(next)->cost - next.seconds_per_byte * demand.memory_limit;
    if (next.update == 0) {
      if (seconds > 0) return {kForbidden};
    } else if (count == 0 || cost_of_seconds(seconds) > result.bound) {
      result = {cost_of_seconds(seconds), next};
    }
  }
  return result;
}

CuttingPlanes restore_planes(const PlannerNode& node, const TaskContext& context) {
  CuttingPlanes planes(context.model, context.chains, context.ranks);
  for (const Prices& prices : node.prices) planes.add(prices);
  if (planes.relaxations().empty()) throw InputError("a checkpoint has a task that is not due");
  return planes;
}

void add_thriftier_plan(CuttingPlanes& planes) {
  constexpr double kFactor = 4;
  constexpr double kLeastShareOfStep = 0.2;
  const Deployment& deployment = planes.model().deployment();
  Prices prices{.passes = static_cast<double>(deployment.micro_batches), .update = 1};
  const double seconds =
      prices.cost_of(planes.relaxations().front().loads_before.back()) / deployment.pipeline.stages;
  for (const Prices& other : planes.prices()) {
    if (other.update > 0 && other.seconds_per_byte >= prices.seconds_per_byte) prices = other;
  }
  prices.seconds_per_byte =
      std::max(kFactor * prices.seconds_per_byte,
               kLeastShareOfStep * seconds / static_cast<double>(deployment.memory_limit));
  prices.in_flight = std::max<double>(
      prices.in_flight,
      std::min<std::int64_t>(deployment.pipeline.stages, deployment.micro_batches));
  planes.add(prices);
}

void add_baseline(const TimeModel& model, PricedRecipe priced, const Communicator& ranks,
                  PlannerNode& node) {
  node.baselines.push_back(priced.figures);
  if (priced.figures.fits) node.learn(model, without_bound(std::move(priced.solution)), ranks);
}

}  // namespace shardwright
