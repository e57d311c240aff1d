#include "api/frontier.h"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include <numeric>
#include "api/commands.h"
#include "api/plan_folder.h"
#include "base/clock.h"
#include "base/printable.h"
#include "plan/text/summary.h"
#include "plan/text/text.h"

namespace shardwright {
namespace {

// The share of the remaining time for the fastest plan, and again for the smallest. Their peaks set
// the memory limits of all points between.
constexpr double kShareOfAnEnd = 0.3;

class Tracer {
 public:
  Tracer(const ResolvedRequest& request, int point_count, const Communicator& ranks)
      : seconds_(request.search.time_limit_seconds),
        request_(request),
        point_count_(point_count),
        ranks_(ranks) {}

  // Returns the plans by falling memory. If nothing fits, it returns one entry that says why.
  std::vector<Plan> run() {
    std::vector<Plan> plans{solve_with_share(kShareOfAnEnd)};
    if (!std::holds_alternative<ModelPlan>(plans[0].content)) {
      throw InputError(request_.input.string() +
                       ": a frontier needs a model, not a contest problem");
    }
    if (!has_plan(plans[0].status)) return plans;
    const auto warn = std::exchange(request_.on_warning, [](const std::string&) {});
    const auto most = static_cast<double>(plans[0].peak_memory);
    const std::optional<InfeasibilityReport> infeasibility =
        std::get<ModelPlan>(within(1, kShareOfAnEnd).content).infeasibility;
    if (!infeasibility && warn && ranks_.rank() == 0)
      warn(
          "no smaller plan was found: time ran out, or the graph has over 50,000 operators; give a "
          "longer --time-limit, or solve with each --memory");
    const double least = infeasibility ? static_cast<double>(infeasibility->least_memory) : most;
    for (int point = 1; point < point_count_ && least < most; ++point) {
      const double limit =
          most * std::pow(least / most, static_cast<double>(point) / (point_count_ - 1));
      Plan plan = within(std::llround(limit), 1.0 / (point_count_ - point));
      if (has_plan(plan.status)) plans.push_back(std::move(plan));
    }
    plans = undominated(std::move(plans));
    std::vector<FrontierPoint> points;
    for (const Plan& plan : plans)
      points.push_back({plan.peak_memory, to_double(plan.cost), to_double(plan.lower_bound)});
    for (Plan& plan : plans) std::get<ModelPlan>(plan.content).frontier = points;
    return plans;
  }

 private:
  // `share` is the part of the remaining time that this solve may take.
  Plan solve_with_share(double share) {
    request_.search.time_limit_seconds = share_of_time_left(seconds_, start_, share);
    return find_plan(request_, ranks_, memo_);
  }

  Plan within(Bytes limit, double share_of_time) {
    memo_.memory_limit = limit;
    return solve_with_share(share_of_time);
  }

  static std::vector<Plan> undominated(std::vector<Plan> plans) {
    std::ranges::stable_sort(plans, {}, [](const Plan& plan) {
      return std::pair(to_double(plan.cost), plan.peak_memory);
    });
    std::vector<Plan> kept;
    for (Plan& plan : plans) {
      if (kept.empty() || plan.peak_memory < kept.back().peak_memory)
        kept.push_back(std::move(plan));
    }
    return kept;
  }

  const Clock::time_point start_ = Clock::now();
  std::optional<double> seconds_;
  ResolvedRequest request_;
  SolverMemo memo_;
  int point_count_;
  const Communicator& ranks_;
};

std::string table_of(const std::vector<Plan>& plans, const PlanFolder& folder) {
  std::vector<std::vector<std::string>> rows{{"Peak memory", "Predicted step", "Slowdown", "Gap",
                                              "Mesh", "Micro-batches", "Layers recomputed",
                                              folder.heading()}};
  for (const Plan& plan : plans) {
    const auto& model = std::get<ModelPlan>(plan.content);
    rows.push_back(
        {bytes_text(static_cast<double>(plan.peak_memory)), seconds_text(to_double(plan.cost)),
         slowdown_text(to_double(plan.cost), to_double(plans[0].cost)),
         fmt::format("{:.2f}%", 100 * gap_between(plan.cost, plan.lower_bound)),
         printable(meshes_text(model.deployment)), count_text(model.deployment.micro_batches),
         count_text(model.throughput.value().recomputed_layers),
         folder.cell_for(std::ssize(rows))});
  }
  TextWriter out;
  out.table(rows);
  return out.text() + folder.advice();
}

}  // namespace

Report trace_frontier(const FrontierRequest& request, const Communicator& ranks) {
  const ResolvedRequest resolved = resolve(request, ranks);
  const PlanFolder folder(request.solve.plan_path, ranks);
  const std::vector<Plan> plans = Tracer(resolved, request.point_count, ranks).run();
  Report report{plans[0].status, {}};
  if (ranks.rank() == 0)
    report.summary = has_plan(report.status) ? table_of(plans, folder) : summarise(plans[0]);
  std::vector<std::int64_t> numbers(plans.size());
  std::iota(numbers.begin(), numbers.end(), 1);
  folder.write(plans, numbers, report.summary);
  return report;
}

}  // namespace shardwright
