#include "plan/text/overview.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "base/printable.h"
#include "plan/text/pipeline_summary.h"
#include "plan/text/text.h"

namespace shardwright {
namespace {

using Phrases = std::vector<std::string>;

std::string joined(const Phrases& phrases, std::string_view separator) {
  return fmt::format("{}", fmt::join(phrases, separator));
}

// A part of a whole never rounds to none or all of it.
std::string part_text(double share) {
  if (share < 0.01) return "under 1%";
  return share > 0.99 ? "over 99%" : share_text(share, 1);
}

// Such as "data=32,model=8".
std::string axes_text(AxisSet axes, const Mesh& mesh) {
  Phrases names;
  for (std::size_t axis = 0; axis < mesh.axis_count(); ++axis) {
    if (!contains(axes, axis)) continue;
    names.push_back(fmt::format("{}={}", mesh.axes()[axis].name, mesh.axes()[axis].size));
  }
  return joined(names, ",");
}

// Parts and groups of weights below these shares do not qualify the headline.
constexpr double kNotableFlopsShare = 0.01;
constexpr double kNotableParameterShare = 0.1;

std::string zero_text(const Parallelism& parallelism) {
  const int stage = parallelism.zero_stage();
  double other_share = 0;
  for (const WeightStorage& group : parallelism.weights) {
    if (group.zero_stage() != stage) other_share += group.parameter_share;
  }
  const std::string name = stage > 0 ? fmt::format("ZeRO-{}", stage) : "no ZeRO";
  return other_share < kNotableParameterShare ? name : "mostly " + name;
}

std::string headline(const Parallelism& parallelism, const Deployment& deployment) {
  Phrases used;
  if (deployment.pipeline.stages > 1) {
    used.push_back(fmt::format("pipeline parallel {}", deployment.pipeline.stages));
  }
  Phrases unused;
  for (const auto& kind : {std::pair{"data", &AxisUses::data},
                           {"tensor", &AxisUses::tensor},
                           {"context", &AxisUses::context},
                           {"expert", &AxisUses::expert}}) {
    double share_elsewhere = 0;
    for (const UnlikePart& part : parallelism.unlike_parts) {
      if (part.axes.*kind.second != 0) share_elsewhere += part.flops_share;
    }
    if (const AxisSet axes = parallelism.axes.*kind.second; axes != 0) {
      used.push_back(fmt::format("{} parallel {}", kind.first, deployment.mesh.size_of(axes)));
    } else if (share_elsewhere < kNotableFlopsShare) {
      unused.emplace_back(kind.first);
    }
  }
  if (deployment.pipeline.stages == 1) unused.emplace_back("pipeline");
  if (used.empty()) used.emplace_back("unsplit");
  std::string text = parallelism.flops_share > 1 - kNotableFlopsShare
                         ? joined(used, ", ")
                         : fmt::format("{} in {} of the FLOPs", list_text(used, "and"),
                                       part_text(parallelism.flops_share));
  if (deployment.phase == Phase::training || parallelism.zero_stage() > 0) {
    text += ", " + zero_text(parallelism);
  }
  return unused.empty() ? text
                        : fmt::format("{}; no {} parallelism", text, list_text(unused, "or"));
}

std::string splits_text(const AxisUses& uses, const Mesh& mesh) {
  Phrases phrases;
  for (const auto& [what, axes] : {std::pair{"the batch", uses.data},
                                   {"the features", uses.tensor},
                                   {"the sequence", uses.context},
                                   {"in attention the heads instead (Ulysses)", uses.ulysses},
                                   {"the experts", uses.expert}}) {
    if (axes != 0) phrases.push_back(fmt::format("{} over {}", what, axes_text(axes, mesh)));
  }
  if (const AxisSet idle = mesh.axes_above_one() & ~(uses.data | uses.tensor | uses.context)) {
    phrases.push_back(
        fmt::format("nothing over {}, which repeats the work", axes_text(idle, mesh)));
  }
  return joined(phrases, "; ");
}

Phrases unlike_parts_text(const Parallelism& parallelism, const Mesh& mesh) {
  constexpr std::size_t kMostParts = 3;
  const std::span<const UnlikePart> parts = parallelism.unlike_parts;
  Phrases lines;
  double share_left = 1 - parallelism.flops_share;
  for (const UnlikePart& part : parts.first(std::min(parts.size(), kMostParts))) {
    lines.push_back(fmt::format(
        "{}{} ({} of the FLOPs): {}", part.largest_operator,
        part.kernel_count > 1 ? fmt::format(" and {} more", count_text(part.kernel_count - 1)) : "",
        part_text(part.flops_share), splits_text(part.axes, mesh)));
    share_left -= part.flops_share;
  }
  if (parts.size() > kMostParts) {
    lines.push_back(fmt::format("{} of the FLOPs in {}, which the plan file lists",
                                part_text(share_left),
                                plural(std::ssize(parts) - std::ssize(lines), "other way")));
  }
  return lines;
}

Phrases pipeline_remarks(const ModelPlan& plan) {
  const Deployment& deployment = plan.deployment;
  if (deployment.pipeline.stages > 1) {
    const Breakdown& breakdown = plan.breakdown.value();
    return {fmt::format(
        "{} of {}, {}; the bubble is {} of the step", plural(deployment.pipeline.stages, "stage"),
        plural(deployment.mesh.device_count(), "device"), schedule_text(deployment.pipeline),
        share_text(breakdown.bubble_seconds, breakdown.seconds()))};
  }
  Phrases names;
  for (const Mesh::Axis& axis : deployment.mesh.axes()) {
    if (is_named_like_pipeline(axis)) names.push_back(axis.name);
  }
  if (names.empty()) return {};
  return {fmt::format("none: despite the name {}, every device runs every layer",
                      list_text(names, "or"))};
}

std::string storage_text(const WeightStorage& group, const Deployment& deployment) {
  const std::string weights = count_text(group.weight_shards);
  const std::string state = count_text(group.optimizer_shards);
  const bool trains = deployment.phase == Phase::training;
  if (group.zero_stage() == 0) {
    return trains ? "no ZeRO: each device keeps the weights that it uses, and their optimizer state"
                  : "each device keeps the weights that it uses";
  }
  if (!trains) return fmt::format("in {} shards, gathered for each use as in ZeRO-3", weights);
  if (group.zero_stage() == 1) {
    return fmt::format("ZeRO-1: optimizer state in {} shards", state);
  }
  if (group.zero_stage() == 2) {
    return fmt::format("ZeRO-2: gradients and optimizer state in {} shards", state);
  }
  if (!deployment.training.frozen.empty() || deployment.training.lora_rank) {
    return fmt::format(
        "ZeRO-3 (FSDP): weights in {} shards, and the trained ones' optimizer state in {}", weights,
        state);
  }
  if (deployment.training.shards_gradients) {
    return fmt::format("ZeRO-3 (FSDP): weights in {} shards, gradients and optimizer state in {}",
                       weights, state);
  }
  return fmt::format("ZeRO-3 (FSDP): weights and gradients in {} shards, optimizer state in {}",
                     weights, state);
}

Phrases weights_text(const Parallelism& parallelism, const Deployment& deployment) {
  constexpr std::size_t kMostGroups = 3;
  constexpr double kLeastShare = 0.01;
  Phrases lines;
  for (const WeightStorage& group : parallelism.weights) {
    if (lines.size() == kMostGroups || group.parameter_share < kLeastShare) break;
    lines.push_back(storage_text(group, deployment));
    if (parallelism.weights.size() == 1) break;
    lines.back() += fmt::format(", for {} of the parameters", part_text(group.parameter_share));
  }
  return lines;
}

std::string batch_text(const Parallelism& parallelism, const Deployment& deployment) {
  std::string text = plural(parallelism.examples_per_device, "example");
  if (const std::int64_t pieces = deployment.mesh.size_of(parallelism.axes.context); pieces > 1) {
    text = fmt::format("1/{} of {}{}", pieces,
                       parallelism.examples_per_device > 1 ? "each of " : "", text);
  }
  if (parallelism.tokens_per_device > 0) {
    text += fmt::format(" ({})", plural(parallelism.tokens_per_device, "token"));
  }
  text += " on a device";
  if (deployment.micro_batches > 1) {
    text += " in each of " + micro_batches_text(deployment.micro_batches);
  }
  if (deployment.phase != Phase::training) return text;
  if (deployment.recompute == Recompute::selective) return text + "; selective recomputation";
  if (parallelism.recomputed_layers == 0) return text + "; no recomputation";
  return fmt::format("{}; {} of {} recomputed", text, count_text(parallelism.recomputed_layers),
                     plural(parallelism.layers, "layer"));
}

std::string cause_of_more_compute(const UniformPlan& other, const ModelPlan& plan) {
  const bool recomputes_less =
      plan.parallelism && plan.parallelism->recomputed_layers < plan.parallelism->layers;
  if (other.recomputes && recomputes_less) return " (it recomputes every layer)";
  return other.is_even ? "" : " (its splits are uneven)";
}

std::string cause_of_more_communication(const Breakdown& other, const Breakdown& own) {
  std::array<double, kCollectiveCount> excess{};
  std::ranges::transform(other.bytes_sent, own.bytes_sent, excess.begin(), std::minus{});
  const auto* const most = std::ranges::max_element(excess);
  if (*most <= 0) return "";
  return fmt::format(" ({} more by {})", bytes_text(*most),
                     name_of(static_cast<Collective>(most - excess.begin())));
}

// Where a slower baseline loses its time, the larger loss first.
Phrases losses_text(const UniformPlan& other, const ModelPlan& plan) {
  constexpr double kLeastShare = 0.1;
  const Breakdown& own = plan.breakdown.value();
  const double compute = other.breakdown.compute_seconds - own.compute_seconds;
  const double communication = other.breakdown.communication_seconds - own.communication_seconds;
  const double bubble = other.breakdown.bubble_seconds - own.bubble_seconds;
  Phrases losses;
  const auto add = [&](double seconds, std::string_view what, const std::string& cause) {
    if (std::abs(seconds) < kLeastShare * (compute + communication + bubble)) return;
    losses.push_back(fmt::format("{} {} {}{}", seconds_text(std::abs(seconds)),
                                 seconds > 0 ? "more" : "less", what, seconds > 0 ? cause : ""));
  };
  add(communication, "exposed communication", cause_of_more_communication(other.breakdown, own));
  add(compute, "compute", cause_of_more_compute(other, plan));
  if (compute > communication) std::ranges::reverse(losses);
  add(bubble, "bubble", "");
  return losses;
}

Phrases reasons_text(const ModelPlan& plan) {
  constexpr double kAsFast = 0.0005;  // Any less would be printed as 0.0%.
  const double seconds = plan.breakdown.value().seconds();
  std::vector<UniformPlan> others = plan.baselines;
  std::ranges::stable_sort(others, {}, [](const auto& other) { return other.breakdown.seconds(); });
  Phrases lines;
  bool has_runner_up = false;
  for (const UniformPlan& other : others) {
    if (!other.fits) continue;
    const double slowdown = seconds > 0 ? other.breakdown.seconds() / seconds - 1 : 0;
    if (slowdown < -kAsFast) {
      lines.push_back(
          fmt::format("the baseline '{}' takes {:.1f}% less time", other.name, -100 * slowdown));
    } else if (slowdown < kAsFast) {
      lines.push_back(fmt::format("the baseline '{}' is just as fast", other.name));
    } else if (!std::exchange(has_runner_up, true)) {
      lines.push_back(fmt::format("the runner-up, '{}', takes {:.1f}% longer: {}", other.name,
                                  100 * slowdown, list_text(losses_text(other, plan), "and")));
    }
  }
  for (const UniformPlan& other : others) {
    if (other.fits) continue;
    lines.push_back(fmt::format("the baseline '{}' does not fit: it needs {}", other.name,
                                bytes_text(static_cast<double>(other.breakdown.peak_memory()))));
  }
  return lines;
}

}  // namespace

std::vector<OverviewLine> overview_of(const ModelPlan& plan) {
  std::vector<OverviewLine> lines;
  const auto add = [&](std::string_view label, const Phrases& texts) {
    for (const std::string& text : texts) {
      lines.push_back({std::string(std::exchange(label, "")), printable(text)});
    }
  };
  const Deployment& deployment = plan.deployment;
  if (plan.parallelism) {
    const Parallelism& parallelism = *plan.parallelism;
    add("Plan", {headline(parallelism, deployment)});
    if (deployment.mesh.device_count() > 1) {
      add("Splits", {splits_text(parallelism.axes, deployment.mesh)});
      add("Except", unlike_parts_text(parallelism, deployment.mesh));
      add("Weights", weights_text(parallelism, deployment));
    }
    add("Batch", {batch_text(parallelism, deployment)});
  }
  if (plan.breakdown) {
    add("Pipeline", pipeline_remarks(plan));
    add("Why", reasons_text(plan));
  }
  return lines;
}

}  // namespace shardwright
