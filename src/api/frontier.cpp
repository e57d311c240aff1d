#include "api/frontier.h"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "api/commands.h"
#include "api/unwritten_plan_error.h"
#include "base/clock.h"
#include "base/printable.h"
#include "io/plan/plan_file.h"
#include "io/stream/output_file.h"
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
    constexpr double kLeastSeconds = 0.01;
    if (seconds_)
      request_.search.time_limit_seconds =
          std::max(share * (*seconds_ - seconds_since(start_)), kLeastSeconds);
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

std::filesystem::path path_in(const std::filesystem::path& folder, std::size_t index) {
  return folder / fmt::format("plan-{}.json", index + 1);
}

std::string table_of(const std::vector<Plan>& plans,
                     const std::optional<std::filesystem::path>& folder) {
  std::vector<std::vector<std::string>> rows{{"Peak memory", "Predicted step", "Slowdown", "Gap",
                                              "Mesh", "Micro-batches", "Layers recomputed",
                                              folder ? "Plan" : ""}};
  for (const Plan& plan : plans) {
    const auto& model = std::get<ModelPlan>(plan.content);
    rows.push_back(
        {bytes_text(static_cast<double>(plan.peak_memory)), seconds_text(to_double(plan.cost)),
         slowdown_text(to_double(plan.cost), to_double(plans[0].cost)),
         fmt::format("{:.2f}%", 100 * gap_between(plan.cost, plan.lower_bound)),
         printable(meshes_text(model.deployment)), count_text(model.deployment.micro_batches),
         count_text(model.throughput.value().recomputed_layers),
         folder ? printable(path_in(*folder, rows.size() - 1).string()) : ""});
  }
  TextWriter out;
  out.table(rows);
  if (!folder) out.line("Add -o FOLDER to write these plans to files.");
  return out.text();
}

void prepare(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    throw InputError(fmt::format("{}: cannot make this folder: {}; give -o another",
                                 folder.string(), error.message()));
  expect_writable(path_in(folder, 0));
}

}  // namespace

Report trace_frontier(const FrontierRequest& request, const Communicator& ranks) {
  const std::optional<std::filesystem::path>& folder = request.solve.plan_path;
  const ResolvedRequest resolved = resolve(request, ranks);
  ranks.fail_together([&] {
    if (folder && ranks.rank() == 0) prepare(*folder);
  });
  const std::vector<Plan> plans = Tracer(resolved, request.point_count, ranks).run();
  Report report{plans[0].status, {}};
  if (ranks.rank() == 0)
    report.summary = has_plan(report.status) ? table_of(plans, folder) : summarise(plans[0]);
  keeping_summary(report.summary, [&] {
    ranks.fail_together([&] {
      for (std::size_t i = 0; folder && ranks.rank() == 0 && i < plans.size(); ++i)
        write_plan(plans[i], path_in(*folder, i));
    });
  });
  return report;
}

}  // namespace shardwright
