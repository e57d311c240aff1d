#include "api/scaling.h"

#include <fmt/format.h>

#include <set>

#include "api/commands.h"
#include "api/plan_folder.h"
#include "base/clock.h"
#include "base/printable.h"
#include "io/settings/problem_options.h"
#include "plan/text/launch_summary.h"

namespace shardwright {
namespace {

using TableCells = std::vector<std::string>;

// Rising, without repeats.
std::vector<std::int64_t> usable_counts(const ScalingRequest& request) {
  constexpr std::size_t kMostCounts = 100;
  const std::set<std::int64_t> counts(request.device_counts.begin(), request.device_counts.end());
  if (counts.empty() || counts.size() > kMostCounts || *counts.begin() < 1) {
    throw InputError(fmt::format(
        "--devices must list up to {} numbers of 1 or more, such as 64,128,256", kMostCounts));
  }
  ProblemOptions problem = request.solve.problem;
  for (const std::int64_t count : counts) {
    problem.devices = count;
    expect_valid(problem);
  }
  return {counts.begin(), counts.end()};
}

std::string layout_of(const ModelPlan& model) {
  return printable(model.launch ? model.launch->layout
                                : fmt::format("{}, {}", meshes_text(model.deployment),
                                              micro_batches_text(model.deployment.micro_batches)));
}

// The efficiency compares device-seconds with those of the first plan.
TableCells figures_of(const Plan& plan, const Plan& first) {
  const auto& model = std::get<ModelPlan>(plan.content);
  const auto device_seconds_of = [](const Plan& one) {
    const std::int64_t devices = std::get<ModelPlan>(one.content).deployment.device_count();
    return static_cast<double>(devices) * to_double(one.cost);
  };
  TableCells cells{seconds_text(to_double(plan.cost)),
                   share_text(device_seconds_of(first), device_seconds_of(plan)),
                   percent_text(flops_utilisation(model.breakdown.value(), model.deployment)),
                   percent_text(gap_between(plan.cost, plan.lower_bound)),
                   bytes_text(static_cast<double>(plan.peak_memory))};
  if (const std::optional<TrainingRun> run = model.training_run()) {
    cells.insert(cells.end(), {rounded_text(run->days), rounded_text(run->device_hours)});
    if (run->cost) cells.push_back(rounded_text(*run->cost));
  }
  cells.push_back(layout_of(model));
  return cells;
}

std::string scaling_table(std::span<const Plan> plans, std::span<const std::int64_t> counts,
                          const TrainingRunOptions& run, const PlanFolder& folder) {
  TableCells header{"Devices", "Predicted step", "Efficiency", "MFU", "Gap", "Peak memory"};
  if (run.tokens) header.insert(header.end(), {"Days", "Device-hours"});
  if (run.price) header.emplace_back("Cost");
  header.insert(header.end(), {"Layout", folder.heading()});
  const auto first = std::ranges::find_if(plans, has_plan, &Plan::status);
  TextWriter::Rows rows{header};
  TextWriter reasons;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    TableCells cells{fmt::format("no plan ({})", name_of(plans[i].status))};
    if (has_plan(plans[i].status)) {
      cells = figures_of(plans[i], *first);
    } else {
      reasons.line(printable(fmt::format("On {}: {}.", counts[i], plans[i].reason)));
    }
    cells.insert(cells.begin(), count_text(counts[i]));
    cells.resize(header.size() - 1);
    cells.push_back(folder.cell_for(counts[i]));
    rows.push_back(std::move(cells));
  }
  TextWriter out;
  out.table(rows);
  out.line("All figures are predicted, for the same batch on every number of devices.");
  return out.text() + reasons.text() + folder.advice();
}

}  // namespace

Report compare_device_counts(const ScalingRequest& request, const Communicator& ranks) {
  const Clock::time_point start = Clock::now();
  const std::vector<std::int64_t> counts = usable_counts(request);
  SolveRequest solve = request.solve;
  solve.problem.devices = counts.front();
  ResolvedRequest resolved = resolve_for_folder(solve, "a scaling table", ranks);
  const PlanFolder folder(solve.plan_path, ranks);
  const std::optional<double> seconds = resolved.search.time_limit_seconds;
  SolverMemo memo;
  std::vector<Plan> plans;
  for (const std::int64_t count : counts) {
    const double share = 1.0 / static_cast<double>(counts.size() - plans.size());
    resolved.search.time_limit_seconds = share_of_time_left(seconds, start, share);
    memo.devices = count;
    plans.push_back(find_plan(resolved, ranks, memo));
    resolved.on_warning = [](const std::string&) {};  // They have been given once.
  }
  const auto first = std::ranges::find_if(plans, has_plan, &Plan::status);
  Report report{first != plans.end() ? first->status : plans.back().status, {}};
  if (ranks.rank() == 0) report.summary = scaling_table(plans, counts, solve.training_run, folder);
  folder.write(plans, counts, report.summary);
  return report;
}

}  // namespace shardwright
