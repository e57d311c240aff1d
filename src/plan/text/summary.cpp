#include "plan/text/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/printable.h"
#include "model/tuning/frozen_weights.h"
#include "plan/entries.h"
#include "plan/text/folding.h"
#include "plan/text/launch_summary.h"
#include "plan/text/overview.h"
#include "plan/text/text.h"
#include "plan/text/time_summary.h"

namespace shardwright {
namespace {

std::string_view ties_text(const StrategySwitches& options) {
  if (!options.ties_clones) return "--tie-layers (dp_algo_single_loop)";
  return options.ties_layers ? "dp_algo_single_loop and multi_subgraphs" : "multi_subgraphs";
}

void write_overview(const ModelPlan& model, TextWriter& out) {
  TextWriter::Rows rows;
  if (model.is_for_launcher()) {
    rows = launch_rows(*model.launch);
  } else {
    for (const OverviewLine& line : overview_of(model)) rows.push_back({line.label, line.text});
  }
  if (rows.empty()) return;
  out.table(rows);
  out.line();
}

// As in "8,072,204,288 parameters, 41,943,040 of them trained (LoRA of rank 16)".
std::string parameters_text(const ModelPlan& model, const Communicator& ranks) {
  const Training& training = model.deployment.training;
  const FrozenWeights frozen(training.frozen, training.lora_rank.has_value());
  const LazyList<PlacedTensor>& weights = model.sharding.parameters;
  const Communicator::Share chunks = ranks.share_of(weights.chunk_count());
  std::array<std::int64_t, 2> counts{};
  auto& [all, trained] = counts;
  for (std::size_t chunk = chunks.first; chunk < chunks.last; ++chunk) {
    for (const PlacedTensor& weight : weights.chunk(chunk)) {
      all += element_count(weight.shape);
      if (!frozen.contains(weight.name)) trained += element_count(weight.shape);
    }
  }
  ranks.all_reduce_sum(counts);
  std::string text = plural(all, "parameter");
  if (model.deployment.phase == Phase::training && trained < all) {
    text += fmt::format(", {} of them trained", count_text(trained));
  }
  if (training.lora_rank) text += fmt::format(" (LoRA of rank {})", *training.lora_rank);
  return text;
}

void write_setting(const ModelPlan& model, const Communicator& ranks, TextWriter& out) {
  const Deployment& deployment = model.deployment;
  std::string dimensions;
  for (const auto& entry : model.dimensions) {
    dimensions += fmt::format(", {}={}", entry.first, entry.second);
  }
  const std::int64_t devices = deployment.device_count();
  const std::string where =
      deployment.cost_model == CostModel::time
          ? fmt::format("{} ({})", plural(devices, deployment.cluster.name + " device"),
                        meshes_text(deployment))
          : plural(devices, "device") + ", by MindSpore's cost model";
  out.line(printable(fmt::format("{} on {}{}",
                                 deployment.phase == Phase::training ? "Training" : "Inference",
                                 where, dimensions)));
  if (model.is_given()) out.line(printable("Recipe " + model.given_recipe));
  if (model.tied_count > 0) {
    out.line(fmt::format("{} tied to others, by {}; the bound holds for plans with these ties",
                         plural(model.tied_count, "choice"), ties_text(deployment.switches)));
  }
  if (!deployment.pins.empty()) {
    out.line(printable(fmt::format("Pinned {}; the bound holds for plans that keep {}",
                                   fmt::join(deployment.pins, ", then "),
                                   deployment.pins.size() == 1 ? "it" : "them")));
  }
  if (deployment.is_portable)
    out.line("Portable layouts only; the bound holds for plans with those");
  if (model.sharding.operators.empty()) return;
  out.line(fmt::format("{}, {}", plural(std::ssize(model.sharding.operators), "operator"),
                       parameters_text(model, ranks)));
}

void write_fusion(const Fusion& fusion, TextWriter& out) {
  out.line();
  out.figure(
      "Gradients fused into", plural(fusion.group_count(), "group"),
      fusion.algorithm == 0 ? "" : fmt::format("by MindSpore's algorithm {}", fusion.algorithm));
  if (!fusion.exposure) return;
  const Fusion::Exposure& exposed = *fusion.exposure;
  const auto gain_over = [&](double other) -> std::string {
    if (std::abs(other - exposed.fused) <= 1e-9 * other) return "no difference";
    return fmt::format("{} {}", seconds_text(std::abs(other - exposed.fused)),
                       other >= exposed.fused ? "gained" : "lost");
  };
  out.figure("  left exposed", seconds_text(exposed.fused), "predicted, after the backward pass");
  out.figure("  without fusion", seconds_text(exposed.unfused), gain_over(exposed.unfused));
  out.figure("  in 25 MiB buckets", seconds_text(exposed.bucketed), gain_over(exposed.bucketed));
}

void write_weights(const ModelPlan& model, const Communicator& ranks, TextWriter& out) {
  constexpr std::size_t kMostRows = 40;
  const std::vector<Fold<PlacedTensor>> groups =
      fold_tensors_briefly(model.sharding.parameters, ranks);
  if (groups.empty()) return;
  const bool has_optimizer =
      model.deployment.phase == Phase::training && model.deployment.cost_model == CostModel::time;
  TextWriter::Rows rows{
      {"Weight", "Shape", "Stored as", has_optimizer ? "Optimizer also over" : ""}};
  for (const auto& group : std::span(groups).first(std::min(groups.size(), kMostRows))) {
    const PlacedTensor& weight = group.first;
    rows.push_back({printable(group.name), to_string(weight.view.value_or(weight.shape)),
                    printable(layout_text(weight.layout)),
                    printable(fmt::format("{}", fmt::join(weight.partial, "+")))});
  }
  out.line();
  out.table(rows);
  if (groups.size() > kMostRows) {
    out.line(fmt::format("... and {} more, which the plan file lists", groups.size() - kMostRows));
  }
}

void write_model_figures(const Plan& plan, const ModelPlan& model, const Communicator& ranks,
                         TextWriter& out) {
  if (model.accounts) {
    model.accounts->summarise(plan, out);
  } else {
    write_step(plan, model, out);
  }
  if (model.is_for_launcher()) return;  // The launcher settles the rest.
  if (model.fusion) write_fusion(*model.fusion, out);
  write_weights(model, ranks, out);
}

void write_contest_figures(const Plan& plan, TextWriter& out) {
  out.figure("Cost", amount_text(plan.cost, CostModel::time));
  write_bound(plan, CostModel::time, out);
  out.figure("Peak memory", count_text(plan.peak_memory),
             plan.memory_limit == kNoMemoryLimit
                 ? "no limit"
                 : fmt::format("of the limit of {}", count_text(plan.memory_limit)));
}

void write_run(const Run& run, TextWriter& out) {
  if (run.nodes_costed.empty()) return;  // Nothing was searched.
  out.line();
  if (run.first_round > 0)
    out.line(fmt::format("Resumed after round {}", count_text(run.first_round)));
  const bool has_layouts = run.layouts_bounded > 0;
  out.line(fmt::format(
      "{} in {:.1f} s: {} on {} with {} each",
      has_layouts ? plural(run.layouts_bounded, "bound") : plural(run.rounds, "round"), run.seconds,
      has_layouts ? plural(run.layouts_priced, "layout") + " priced"
                  : plural(run.regions, "region"),
      plural(std::ssize(run.nodes_costed), "rank"), plural(run.threads, "thread")));
}

}  // namespace

std::string summarise(const Plan& plan, const Communicator& ranks) {
  TextWriter out;
  const auto* model = std::get_if<ModelPlan>(&plan.content);
  if (model != nullptr) {
    write_overview(*model, out);
    write_setting(*model, ranks, out);
    out.line();
  }
  if (!plan.has_choices()) {
    out.line(fmt::format("No plan ({}): {}.", name_of(plan.status), printable(plan.reason)));
    write_coverage(plan, out);
  } else if (model == nullptr) {
    write_contest_figures(plan, out);
  } else {
    write_model_figures(plan, *model, ranks, out);
  }
  if (model != nullptr && model->deployment.cost_model == CostModel::time)
    write_alternatives(plan, *model, out);
  write_run(plan.run, out);
  return ranks.rank() == 0 ? out.text() : "";
}

}  // namespace shardwright
