#include "plan/text/time_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

#include "base/printable.h"

namespace shardwright {
namespace {

using Rows = TextWriter::Rows;

std::string size_text(Bytes bytes) { return bytes_text(static_cast<double>(bytes)); }

// The objective takes a fixed share of the weights' traffic to be hidden, however little compute
// there is.
void write_doubt(const Throughput& throughput, const Breakdown& breakdown, double share,
                 TextWriter& out) {
  constexpr double kTolerance = 0.1;
  const double uncounted = throughput.exposed_seconds - breakdown.communication_seconds;
  if (uncounted <= kTolerance * breakdown.seconds()) return;
  const double hidden = throughput.communication_seconds - breakdown.communication_seconds;
  out.line(
      fmt::format("Compute cannot hide as much as the prediction takes it to, so expect the "
                  "simulated time, {}.",
                  slowdown_text(breakdown.seconds() + uncounted, breakdown.seconds())));
  out.line(
      fmt::format(R"(To search with that in mind, set "exposed_share": {:.2f} in the --cluster.)",
                  share + (1 - share) * uncounted / hidden));
}

void write_time(const Plan& plan, const ModelPlan& model, const Breakdown& breakdown,
                TextWriter& out) {
  const Throughput& throughput = model.throughput.value();
  out.figure("Predicted step time", seconds_text(to_double(plan.cost)));
  out.figure("  compute", seconds_text(breakdown.compute_seconds),
             share_text(breakdown.compute_seconds, breakdown.seconds()));
  out.figure("  communication", seconds_text(breakdown.communication_seconds),
             share_text(breakdown.communication_seconds, breakdown.seconds()) +
                 " (what compute does not hide)");
  write_bound(plan, CostModel::time, out);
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
  if (throughput.layers > 0)
    out.figure("Layers recomputed",
               fmt::format("{} of {}", throughput.recomputed_layers, throughput.layers));
  out.line();
  out.figure("Simulated step", seconds_text(breakdown.compute_seconds + throughput.exposed_seconds),
             "on a timeline, with weights prefetched");
  out.figure("  all communication", seconds_text(throughput.communication_seconds));
  out.figure("  exposed", seconds_text(throughput.exposed_seconds));
  write_doubt(throughput, breakdown, model.deployment.cluster.exposed_share, out);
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

std::string degrees_text(const UniformPlan& plan) {
  std::vector<std::string> parts;
  for (const auto& [name, degree] : {std::pair{"replicate", plan.replicate},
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
  std::ranges::for_each(model.baselines, add);
  if (model.recipe) add(*model.recipe);
  if (rows.size() == 1) return;
  out.line();
  out.table(rows);
}

void write_configurations(const ModelPlan& model, TextWriter& out) {
  constexpr std::size_t kMostRows = 12;
  if (model.configurations.empty()) return;
  const RankedConfiguration& chosen = model.configurations.front();
  Rows rows{{"Mesh", "Micro-batches", "Best step found", "Lower bound", ""}};
  for (const RankedConfiguration& setup :
       std::span(model.configurations).first(std::min(model.configurations.size(), kMostRows))) {
    const bool is_possible = setup.status != Status::infeasible;
    const bool is_beaten = has_plan(chosen.status) && setup.lower_bound >= chosen.cost;
    std::string note = is_possible ? "" : "nothing fits";
    if (is_possible && is_beaten) note = "no better, by its bound";
    if (setup.status == Status::unknown && setup.lower_bound == 0) note = "not reached in time";
    if (setup.is_chosen && has_plan(setup.status)) note = "chosen";
    rows.push_back({printable(setup.mesh), count_text(setup.micro_batches),
                    has_plan(setup.status) ? seconds_text(setup.cost) : "",
                    is_possible ? seconds_text(setup.lower_bound) : "", note});
  }
  out.line();
  out.table(rows);
  if (model.configurations.size() > kMostRows) {
    out.line(fmt::format("... and {} more, which the plan file lists",
                         model.configurations.size() - kMostRows));
  }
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
  write_time(plan, model, breakdown, out);
  out.line();
  write_peak("Peak memory per device", plan, out);
  write_memory(breakdown.memory, out);
  out.line();
  write_traffic(breakdown, out);
}

void write_alternatives(const Plan& plan, const ModelPlan& model, TextWriter& out) {
  if (model.infeasibility) write_infeasibility(*model.infeasibility, out);
  if (has_plan(plan.status)) write_baselines(plan, model, out);
  write_configurations(model, out);
  const Deployment& deployment = model.deployment;
  const bool never_recomputes =
      deployment.phase == Phase::training && deployment.recompute == Recompute::never;
  out.line();
  out.line(fmt::format("Pipeline stages {}were not searched.",
                       never_recomputes ? "and recomputation " : ""));
  if (deployment.phase == Phase::inference)
    out.line("This is one forward pass. No cache of keys and values is counted.");
}

}  // namespace shardwright
