#include "cost/time/node_totals.h"

#include <algorithm>

namespace shardwright {
namespace {

PartShare share_of_send(const TimeModel& model, NodeId node, const Candidate& candidate,
                        StepGraph::Crossing::Send send) {
  const Schedule schedule = model.deployment().schedule();
  const std::uint32_t from = schedule.stage_of(send.part - 1);
  const std::uint32_t to = schedule.stage_of(send.part);
  if (from == to) return {send.part};
  const auto bytes = static_cast<double>(candidate.ports[send.operand].bytes);
  const bool has_gradient = model.step().kind_of(node).operands[send.operand].has_gradient;
  return {.part = send.part,
          .totals = totals_of_send(model.network().send_seconds(bytes, from, to), has_gradient,
                                   model.deployment().cluster),
          .bytes_received = bytes,
          .bytes_sent_back = has_gradient ? bytes : 0};
}

// After its own stage has reduced a gradient, each device adds up its shard with the other stages'.
void add_reduction_between_stages(const TimeModel& model, const Candidate& candidate,
                                  std::span<PartShare> holders) {
  const AxisSet state_axes = candidate.ports[0].gradient.axes_of(Layout::kPartial);
  const double bytes = static_cast<double>(candidate.gradient_bytes) /
                       static_cast<double>(model.deployment().mesh.size_of(state_axes));
  std::vector<std::uint32_t> stages;
  for (const PartShare& holder : holders) {
    stages.push_back(model.deployment().schedule().stage_of(holder.part));
  }
  const auto count = static_cast<double>(stages.size());
  for (PartShare& holder : holders) {
    holder.totals.update += model.network().all_reduce_seconds(bytes, stages);
    holder.bytes_reduced = 2 * bytes * (count - 1) / count;
  }
}

}  // namespace

boost::container::small_vector<PartShare, 2> shares_of_node(const TimeModel& model, NodeId node,
                                                            const Candidate& candidate) {
  const StepGraph& step = model.step();
  boost::container::small_vector<PartShare, 2> shares{{step.part_of(node), candidate.totals, true}};
  const auto crossing = step.crossings.find(node);
  if (crossing == step.crossings.end()) return shares;
  for (const std::uint32_t part : crossing->second.copies) {
    shares.push_back({part, candidate.totals, true});
  }
  if (shares.size() > 1 && candidate.gradient_bytes > 0) {
    add_reduction_between_stages(model, candidate, {shares.data(), shares.size()});
  }
  for (const StepGraph::Crossing::Send send : crossing->second.sends) {
    shares.push_back(share_of_send(model, node, candidate, send));
  }
  return shares;
}

Totals totals_of_send(double seconds, bool has_gradient, const Cluster& cluster) {
  const double exposed = cluster.exposed_share * seconds;
  const double delay = std::max(seconds - exposed, 0.0);
  const double back = has_gradient ? 1 : 0;
  return {.forward = exposed,
          .backward = back * exposed,
          .forward_traffic = exposed,
          .backward_traffic = back * exposed,
          .send = delay,
          .send_back = back * delay};
}

}  // namespace shardwright
