#include "plan/text/pipeline_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/printable.h"

namespace shardwright {
namespace {

// A part without numbered layers is named by its first operator.
std::string contents_text(const PipelineFigures::Part& part) {
  if (!part.first_layer) return "from " + printable(part.first_operator);
  if (part.layers == 1) return std::to_string(*part.first_layer);
  return fmt::format("{}-{}", *part.first_layer, *part.first_layer + part.layers - 1);
}

std::vector<std::string> stage_row(const PipelineFigures& figures, const Schedule& schedule,
                                   std::uint32_t stage) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> contents;
  std::int64_t layers = 0;
  std::int64_t recomputed = 0;
  PartActivities seconds;
  for (std::uint32_t chunk = 0; chunk < schedule.chunks; ++chunk) {
    const PipelineFigures::Part& part = figures.parts[schedule.part_of(stage, chunk)];
    contents.push_back(contents_text(part));
    layers += part.layers;
    recomputed += part.recomputed_layers;
    seconds.forward += part.seconds.forward;
    seconds.backward += part.seconds.backward + part.seconds.weight_gradient;
  }
  if (contents.size() > kMostNamed) {
    contents.erase(contents.begin() + kMostNamed - 1, contents.end() - 1);
    contents[kMostNamed - 2] = "...";
  }
  const PipelineFigures::Stage& own = figures.stages[stage];
  return {count_text(stage),
          count_text(layers),
          count_text(recomputed),
          seconds_text(seconds.forward),
          seconds_text(seconds.backward),
          share_text(own.busy_seconds, figures.makespan_seconds),
          bytes_text(static_cast<double>(own.peak_memory())),
          fmt::format("{}", fmt::join(contents, ", "))};
}

bool has_stages(const RankedConfiguration& one) { return one.stages > 1; }

}  // namespace

std::string schedule_text(const Pipeline& pipeline) {
  const std::string name(name_of(pipeline.kind));
  return pipeline.kind == ScheduleKind::interleaved
             ? fmt::format("{} with {}", name, plural(pipeline.chunks, "chunk"))
             : name;
}

void write_stages(const PipelineFigures& figures, const Deployment& deployment, TextWriter& out) {
  TextWriter::Rows rows{
      {"Stage", "Layers", "Recomputed", "Forward", "Backward", "Busy", "Peak memory", "Its parts"}};
  for (std::uint32_t stage = 0; stage < figures.stages.size(); ++stage) {
    rows.push_back(stage_row(figures, deployment.schedule(), stage));
  }
  out.line();
  out.table(rows);
  out.line("The passes' times are predicted, for one micro-batch.");
}

void write_traffic_between_stages(const PipelineFigures& figures, TextWriter& out) {
  double bytes = 0;
  for (const PipelineFigures::Stage& stage : figures.stages) {
    bytes += stage.bytes_handed_on + stage.bytes_for_shared_weights;
  }
  out.figure("Sent to other stages", bytes_text(bytes / static_cast<double>(figures.stages.size())),
             "like the above, a mean over the stages");
}

const RankedConfiguration* best_without_stages(const ModelPlan& model) {
  const RankedConfiguration* best = nullptr;
  for (const RankedConfiguration& one : model.configurations) {
    if (has_stages(one) || !has_plan(one.status)) continue;
    if (best == nullptr || one.cost < best->cost) best = &one;
  }
  return best;
}

std::string pipeline_advice(const Plan& plan, const ModelPlan& model) {
  constexpr double kNotableWait = 0.15;
  const Deployment& deployment = model.deployment;
  if (deployment.pipeline.stages > 1) {
    return !model.pipeline || model.configurations.empty() || best_without_stages(model) != nullptr
               ? ""
               : "No plan without stages was found that fits.";
  }
  if (std::ranges::any_of(model.configurations, has_stages)) {
    return has_plan(plan.status) ? "No plan with pipeline stages was found to be faster." : "";
  }
  const std::int64_t devices = deployment.device_count();
  const std::string remedy = fmt::format("try --devices {} --stages auto", devices);
  if (!has_plan(plan.status) && devices > 1) {
    return fmt::format("Pipeline stages were not searched, and may need less memory; {}.", remedy);
  }
  const std::optional<Breakdown>& breakdown = model.breakdown;
  if (breakdown && devices > deployment.cluster.devices_per_node() &&
      breakdown->communication_seconds > kNotableWait * breakdown->seconds()) {
    return fmt::format(
        "Pipeline stages were not searched, and {} of the step waits for "
        "communication; {}.",
        share_text(breakdown->communication_seconds, breakdown->seconds()), remedy);
  }
  return "Pipeline stages were not searched.";
}

}  // namespace shardwright
