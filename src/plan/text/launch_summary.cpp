#include "plan/text/launch_summary.h"

#include <fmt/format.h>

#include <cmath>

#include "base/printable.h"

namespace shardwright {
namespace {

std::string cause_of_compute(const GivenRecipe& own, const GivenRecipe& chosen) {
  if (own.recompute != Recompute::never && own.recompute != chosen.recompute) {
    return "compute, as it recomputes";
  }
  const auto tokens_of = [](const GivenRecipe& recipe) {
    return static_cast<double>(recipe.micro_batch.value_or(1)) /
           static_cast<double>(recipe.tensor * recipe.context);
  };
  return tokens_of(own) < tokens_of(chosen) ? "compute, in smaller kernels" : "compute";
}

// The part of the step that grows most.
std::string reason_for_losing(const RunnerUp& other, const ModelPlan& model) {
  const Breakdown& chosen = model.breakdown.value();
  const Breakdown& own = other.breakdown;
  const auto [seconds, cause] = std::max(
      {std::pair(own.compute_seconds - chosen.compute_seconds,
                 cause_of_compute(other.recipe, model.launch->recipe.value())),
       std::pair(own.communication_seconds - chosen.communication_seconds,
                 std::string("communication")),
       std::pair(own.bubble_seconds - chosen.bubble_seconds, std::string("pipeline bubble"))});
  if (own.seconds() <= (1 + 1e-6) * chosen.seconds()) return "nothing: it ties";
  return fmt::format("{} more {}", seconds_text(seconds), cause);
}

}  // namespace

TextWriter::Rows launch_rows(const Launch& launch) {
  if (!launch.recipe) return {};
  return {{"Layout", printable(launch.layout)}, {"Recipe", recipe_text(*launch.recipe)}};
}

void write_runners_up(const ModelPlan& model, TextWriter& out) {
  TextWriter::Rows rows{{"Slowdown", "Peak memory", "Loses by", "Runner-up"}};
  for (const RunnerUp& other : model.launch.value().runners_up) {
    rows.push_back({slowdown_text(other.breakdown.seconds(), model.breakdown.value().seconds()),
                    bytes_text(static_cast<double>(other.breakdown.peak_memory())),
                    reason_for_losing(other, model), printable(other.layout)});
  }
  if (rows.size() == 1) return;
  out.line();
  out.table(rows);
}

std::string rounded_text(double number) {
  return number < 100 ? fmt::format("{:.3g}", number) : number_text(std::round(number));
}

void write_training_run(const ModelPlan& model, TextWriter& out) {
  const std::optional<TrainingRun> run = model.training_run();
  if (!run) return;
  const TrainingRunOptions& options = model.run_options;
  out.line();
  out.figure(
      "Predicted days", rounded_text(run->days),
      fmt::format("for {} in {}, with no restarts",
                  plural(*options.tokens, model.throughput->tokens > 0 ? "token" : "example"),
                  plural(run->steps, "step")));
  out.figure("Device-hours", rounded_text(run->device_hours));
  if (!run->cost) return;
  out.figure("Cost", rounded_text(*run->cost), fmt::format("at {} a device-hour", *options.price));
}

void write_fewest_devices(const ModelPlan& model, TextWriter& out) {
  if (!model.least_devices) return;
  const std::int64_t count = model.deployment.device_count();
  const std::string_view scope =
      model.is_for_launcher() ? "with this launcher" : "on the meshes that --devices covers";
  out.figure("Fewest devices", count_text(count),
             count == *model.least_devices ? fmt::format("proved: nothing fits on fewer, {}", scope)
                                           : fmt::format("found; nothing fits on fewer than {}, {}",
                                                         count_text(*model.least_devices), scope));
}

}  // namespace shardwright
