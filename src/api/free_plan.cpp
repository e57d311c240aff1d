#include "api/free_plan.h"

#include <fmt/format.h>

#include "api/threads.h"
#include "base/printable.h"
#include "plan/text/text.h"
#include "planner/planner.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

// Only the cost is wanted, so the search ends without making a plan.
struct FreeFinding {
  Solution best;
  Configuration configuration;
  double seconds = 0;
};

FreeFinding search_freely(PlannerInput input, const ResolvedRequest& request,
                          const Communicator& ranks) {
  constexpr double kPracticallyForever = 1e9;
  const Clock::time_point start = Clock::now();
  const std::chrono::duration<double> limit(std::min(
      request.search.time_limit_seconds.value_or(kPracticallyForever), kPracticallyForever));
  SearchSettings settings = settings_from(request.problem, request.search);
  settings.deadline =
      Deadline(start + std::chrono::duration_cast<Clock::duration>(limit), request.stop_request);
  input.launcher.reset();
  Planner planner(std::move(input), settings, ranks, [](const std::string&) {});
  while (!planner.is_finished() && !settings.deadline.has_passed(ranks)) {
    planner.run_round({settings.deadline});
  }
  const auto cost_of_node = [](const PlannerNode& node) { return cost_of(node.best); };
  return {planner.standing(), *std::ranges::min_element(planner.nodes(), {}, cost_of_node),
          seconds_since(start)};
}

std::string gain_text(const Plan& plan, const FreeFinding& found) {
  const std::string search = fmt::format("An unrestricted search of {:.1f} s", found.seconds);
  if (found.best.status == Status::infeasible)
    return search + " proved that no plan fits on its meshes.";
  const double seconds = static_cast<double>(found.best.cost) * kSecondsPerCost;
  const double gain = 1 - seconds / to_double(plan.cost);
  if (has_plan(plan.status) && (!has_plan(found.best.status) || gain < 1e-4)) {
    return search + " found no faster plan.";
  }
  if (!has_plan(found.best.status))
    return search + " found no plan that fits; give it a longer --time-limit.";
  const Configuration& best = found.configuration;
  return printable(fmt::format(
      "{} found a plan that fits: {} predicted, {:.1f}% {}, on {} with {}.", search,
      seconds_text(seconds), 100 * std::abs(gain), gain > 0 ? "less" : "more",
      meshes_text(best.stages, best.mesh.to_string()), micro_batches_text(best.micro_batches)));
}

std::string compare(const Plan& plan, PlannerInput input, const ResolvedRequest& request,
                    const Communicator& ranks) {
  const std::string remedy =
      fmt::format("To plan freely: solve --devices {} --stages auto{}\n", input.device_count(),
                  input.launcher ? ", with --stack in place of --for" : "");
  try {
    const FreeFinding found = on_threads(
        request.threads, [&] { return search_freely(std::move(input), request, ranks); });
    return gain_text(plan, found) + "\n" + remedy;
  } catch (const InputError& error) {
    return printable(fmt::format("No unrestricted plan could be searched for: {}", error.what())) +
           "\n";
  }
}

}  // namespace

std::string compare_with_free_plan(const Plan& plan, const ResolvedRequest& request,
                                   const SolverMemo& memo, const Communicator& ranks) {
  PlannerInput input = memo.model_input();
  input.pipelines = {.stages = std::nullopt};
  return compare(plan, std::move(input), request, ranks);
}

std::string compare_launcher_with_free_plan(const Plan& plan, const ResolvedRequest& request,
                                            const SolverMemo& memo, const Communicator& ranks) {
  constexpr double kLeastSeconds = 0.5;
  constexpr double kMostSeconds = 5;
  constexpr double kShareOfOwnSearch = 0.4;
  constexpr double kGap = 0.01;
  const Deployment& chosen = std::get<ModelPlan>(plan.content).deployment;
  PlannerInput input = memo.model_input();
  input.pipelines = {.stages = chosen.pipeline.stages};
  input.chooses_micro_batches = false;
  input.deployment.micro_batches = chosen.micro_batches;
  ResolvedRequest brief = request;
  brief.search.gap = kGap;
  brief.search.time_limit_seconds =
      std::min(std::clamp(kShareOfOwnSearch * plan.run.seconds, kLeastSeconds, kMostSeconds),
               request.search.time_limit_seconds.value_or(kDefaultSeconds) - plan.run.seconds);
  if (ranks.any(*brief.search.time_limit_seconds <= 0))
    return "No time was left for an unrestricted search.\n";
  return compare(plan, std::move(input), brief, ranks);
}

}  // namespace shardwright
