#include "plan/text/time_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "base/printable.h"
#include "plan/text/launch_summary.h"
#include "plan/text/pipeline_summary.h"

namespace shardwright {
namespace {

using Rows = TextWriter::Rows;

std::string size_text(Bytes bytes) { return bytes_text(static_cast<double>(bytes)); }

// A flat efficiency replaces the numbers whose error was measured.
std::string stack_text(const Deployment& deployment) {
  if (!deployment.rules().has_stacks) return "";
  const std::optional<StackError>& error = deployment.stack.error;
  const std::string text = "under the stack " + printable(deployment.stack.name);
  if (deployment.cluster.efficiency) return text + ", at the cluster's flat efficiency";
  if (!error) return text + ", whose error is not measured";
  const bool trains_all = deployment.training.frozen.empty() && !deployment.training.lora_rank;
  return fmt::format("{}, whose median error on {}{} is {:.1f}%", text,
                     plural(error->run_count, "measured run"),
                     trains_all ? "" : " of full training", 100 * error->median);
}

void write_headroom(const Plan& plan, const Deployment& deployment, TextWriter& out) {
  const Stack& stack = deployment.stack;
  const Bytes device = deployment.cluster.memory_bytes;
  if (stack.tensor_limit_on(device) == device) return;
  const auto peak = static_cast<double>(plan.peak_memory);
  const double headroom = stack.allocator_bytes(peak) - peak + stack.reserved_bytes_on(device);
  out.figure("Headroom", bytes_text(headroom),
             fmt::format("for the runtime and fragmentation; with it, {} of the device's {}",
                         bytes_text(peak + headroom), size_text(device)));
}

void write_time(const Plan& plan, const ModelPlan& model, const Breakdown& breakdown,
                TextWriter& out) {
  const Throughput& throughput = model.throughput.value();
  out.figure("Predicted step time", seconds_text(to_double(plan.cost)),
             stack_text(model.deployment));
  out.figure("  compute", seconds_text(breakdown.compute_seconds),
             share_text(breakdown.compute_seconds, breakdown.seconds()));
  out.figure("  communication", seconds_text(breakdown.communication_seconds),
             share_text(breakdown.communication_seconds, breakdown.seconds()) +
                 " (what compute does not hide)");
  if (model.pipeline) {
    out.figure(
        "  pipeline bubble", seconds_text(breakdown.bubble_seconds),
        share_text(breakdown.bubble_seconds, breakdown.seconds()) + " (waiting for other stages)");
  }
  if (!model.is_given()) write_bound(plan, CostModel::time, out);
  out.figure(throughput.tokens > 0 ? "Tokens per second" : "Examples per second",
             number_text(std::round(per_second(
                 throughput.tokens > 0 ? throughput.tokens : throughput.examples, breakdown))),
             "predicted, on all devices");
  out.figure("FLOPs utilisation",
             fmt::format("{:.1f}%", 100 * flops_utilisation(breakdown, model.deployment)),
             "predicted MFU, of the 16-bit peak");
  out.figure("Micro-batches", count_text(model.deployment.micro_batches),
             fmt::format("of {}",
                         plural(throughput.examples / model.deployment.micro_batches, "example")));
  out.figure("All communication", seconds_text(throughput.communication_seconds),
             "predicted, including what compute hides");
}

void write_memory(const MemoryByKind& memory, TextWriter& out) {
  for (std::size_t i = 0; i < memory.size(); ++i) {
    if (memory[i] > 0)
      out.figure(fmt::format("  {}", name_of(static_cast<MemoryKind>(i))), size_text(memory[i]));
  }
}

void write_traffic(const Breakdown& breakdown, TextWriter& out) {
  out.figure("Sent per device",
             bytes_text(std::reduce(breakdown.bytes_sent.begin(), breakdown.bytes_sent.end())));
  for (std::size_t i = 0; i < kCollectiveCount; ++i) {
    if (breakdown.bytes_sent[i] == 0) continue;
    out.figure(fmt::format("  {}", name_of(static_cast<Collective>(i))),
               bytes_text(breakdown.bytes_sent[i]));
  }
}

void write_whole_operators(const Plan& plan, const ModelPlan& model, TextWriter& out) {
  if (model.whole_operators.empty()) return;
  Rows rows{{"Run whole on every device", "Type", "Predicted time", "Of the step", ""}};
  for (const WholeOperators& whole : model.whole_operators) {
    const std::string others = whole.count > 1 ? fmt::format(" and {} more", whole.count - 1) : "";
    rows.push_back({printable(whole.first_name) + others, printable(whole.type),
                    seconds_text(whole.seconds), share_text(whole.seconds, to_double(plan.cost)),
                    whole.has_rule ? "" : "no rule: its arithmetic is not counted"});
  }
  out.line();
  out.table(rows);
}

std::string degrees_text(const UniformPlan& plan) {
  std::vector<std::string> parts;
  for (const auto& [name, degree] : {std::pair{"stages", std::int64_t{plan.pipeline.stages}},
                                     {"replicate", plan.replicate},
                                     {"shard", plan.shard},
                                     {"tensor", plan.tensor},
                                     {"context", plan.context},
                                     {"expert", plan.expert}}) {
    if (degree > 1) parts.push_back(fmt::format("{} {}", name, degree));
  }
  if (plan.weight_shards > plan.shard)
    parts.push_back(fmt::format("weights in {} shards", plan.weight_shards));
  if (plan.shards_optimizer && plan.replicate * plan.shard * plan.context > plan.weight_shards) {
    parts.emplace_back("sharded optimizer");
  }
  if (plan.pipeline.stages > 1) parts.push_back(schedule_text(plan.pipeline));
  if (plan.micro_batches > 1) parts.push_back(micro_batches_text(plan.micro_batches));
  if (plan.recomputes) parts.emplace_back("recompute");
  if (!plan.is_even) parts.emplace_back("uneven splits");
  return fmt::format("{}", fmt::join(parts, ", "));
}

void write_baselines(const Plan& plan, const ModelPlan& model, TextWriter& out) {
  Rows rows{{model.deployment.pins.empty() ? "Beside" : "Beside, with the pins", "Predicted step",
             "Slowdown", "Peak memory", "Degrees"}};
  const auto add = [&](const UniformPlan& one) {
    const double seconds = one.breakdown.seconds();
    rows.push_back({one.name, seconds_text(seconds),
                    one.fits ? slowdown_text(seconds, to_double(plan.cost)) : "does not fit",
                    size_text(one.breakdown.peak_memory()), degrees_text(one)});
  };
  if (const RankedConfiguration* best = model.pipeline ? best_without_stages(model) : nullptr) {
    rows.push_back({"best plan without stages", seconds_text(best->cost),
                    slowdown_text(best->cost, to_double(plan.cost)), "fits",
                    printable(best->mesh + ", " + micro_batches_text(best->micro_batches))});
  }
  std::ranges::for_each(model.baselines, add);
  if (model.recipe) add(*model.recipe);
  if (rows.size() == 1) return;
  out.line();
  out.table(rows);
}

// The searched configurations, best first. Where there are several meshes, each is given by its
// best configuration, with the least bound of them all.
std::vector<RankedConfiguration> best_of_each_mesh(std::vector<RankedConfiguration> all) {
  std::erase_if(all, [](const RankedConfiguration& one) { return !one.refusal.empty(); });
  std::vector<RankedConfiguration> meshes;
  for (const RankedConfiguration& one : all) {
    const auto best = std::ranges::find_if(meshes, [&](const RankedConfiguration& other) {
      return other.mesh == one.mesh && other.stages == one.stages;
    });
    if (best == meshes.end()) {
      meshes.push_back(one);
    } else if (best->status == Status::infeasible && one.status != Status::infeasible) {
      *best = one;
    } else if (one.status != Status::infeasible) {
      best->lower_bound = std::min(best->lower_bound, one.lower_bound);
    }
  }
  return meshes.size() > 1 ? meshes : all;
}

std::string_view verdict_on(const RankedConfiguration& one, const Plan& plan) {
  if (one.status == Status::infeasible) return "nothing fits";
  if (one.is_chosen && has_plan(one.status)) return "chosen";
  if (one.status == Status::unknown && one.lower_bound == 0) return "not reached in time";
  const bool is_beaten = has_plan(plan.status) && one.lower_bound >= to_double(plan.cost);
  return is_beaten ? "no better, by its bound" : "";
}

void write_configurations(const Plan& plan, const ModelPlan& model, TextWriter& out) {
  constexpr std::size_t kMostRows = 6;
  const std::vector<RankedConfiguration> best = best_of_each_mesh(model.configurations);
  if (best.empty()) return;
  Rows rows{{"Mesh", "Micro-batches", "Best step found", "Lower bound", ""}};
  for (const RankedConfiguration& one : std::span(best).first(std::min(best.size(), kMostRows))) {
    rows.push_back({printable(meshes_text(one.stages, one.mesh)), count_text(one.micro_batches),
                    has_plan(one.status) ? seconds_text(one.cost) : "",
                    one.status != Status::infeasible ? seconds_text(one.lower_bound) : "",
                    std::string(verdict_on(one, plan))});
  }
  out.line();
  out.table(rows);
  if (best.size() > kMostRows) {
    out.line(fmt::format("... and {} more, which the plan file lists", best.size() - kMostRows));
  }
}

void write_refusals(const ModelPlan& model, TextWriter& out) {
  const auto is_refused = [](const RankedConfiguration& one) { return !one.refusal.empty(); };
  const auto first = std::ranges::find_if(model.configurations, is_refused);
  if (first == model.configurations.end()) return;
  const std::int64_t count = std::ranges::count_if(model.configurations, is_refused);
  out.line(printable(fmt::format("{} could not be searched{} {} with {}: {}",
                                 plural(count, "configuration"), count > 1 ? ", such as" : ",",
                                 meshes_text(first->stages, first->mesh),
                                 micro_batches_text(first->micro_batches), first->refusal)));
}

void write_infeasibility(const InfeasibilityReport& infeasibility, TextWriter& out) {
  out.line();
  out.figure(
      "Least memory found", size_text(infeasibility.least_memory),
      infeasibility.proved_too_little > 0
          ? fmt::format("{} is proved too little", size_text(infeasibility.proved_too_little))
          : "");
  write_memory(infeasibility.memory, out);
  Rows rows{{"Largest at that peak", ""}};
  for (const Holder& holder : infeasibility.largest)
    rows.push_back({printable(holder.name), size_text(holder.bytes)});
  out.line();
  out.table(rows);
}

}  // namespace

void write_step(const Plan& plan, const ModelPlan& model, TextWriter& out) {
  const Breakdown& breakdown = model.breakdown.value();
  write_fewest_devices(model, out);
  write_time(plan, model, breakdown, out);
  write_training_run(model, out);
  write_whole_operators(plan, model, out);
  if (model.pipeline) write_stages(*model.pipeline, model.deployment, out);
  out.line();
  write_peak(model.pipeline ? "Fullest stage's memory" : "Peak memory per device", plan, out);
  write_memory(breakdown.memory, out);
  write_headroom(plan, model.deployment, out);
  out.line();
  write_traffic(breakdown, out);
  if (model.pipeline) write_traffic_between_stages(*model.pipeline, out);
}

void write_alternatives(const Plan& plan, const ModelPlan& model, TextWriter& out) {
  if (model.launch) return write_runners_up(model, out);
  if (model.infeasibility) write_infeasibility(*model.infeasibility, out);
  if (has_plan(plan.status)) write_baselines(plan, model, out);
  write_configurations(plan, model, out);
  write_refusals(model, out);
  const Deployment& deployment = model.deployment;
  out.line();
  const bool has_whole_batch = model.configurations.empty() && deployment.micro_batches == 1;
  if (!has_plan(plan.status) && has_whole_batch) {
    out.line("Smaller micro-batches may fit; try --micro-batches auto.");
  }
  if (const std::string advice = pipeline_advice(plan, model); !advice.empty()) out.line(advice);
  if (deployment.phase == Phase::training && deployment.recompute == Recompute::never) {
    out.line("Recomputation was not searched.");
  }
  if (deployment.phase == Phase::inference)
    out.line("This is one forward pass. No cache of keys and values is counted.");
}

}  // namespace shardwright
