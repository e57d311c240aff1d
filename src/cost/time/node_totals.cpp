#include "cost/time/node_totals.h"

#include <algorithm>

namespace shardwright {
namespace {

AxisSet axes_with_copies(const Port& port, const Mesh& mesh) {
  return port.value.axes_of(Layout::kCopies) & mesh.axes_above_one();
}

PartShare share_of_send(StepGraph::Crossing::Send send, const NodeKind& kind,
                        const Candidate& candidate, const Network& network,
                        const Deployment& deployment) {
  const Schedule schedule = deployment.schedule();
  const std::uint32_t from = schedule.stage_of(send.part - 1);
  const std::uint32_t to = schedule.stage_of(send.part);
  if (from == to) return {send.part};
  const Port& port = candidate.ports[send.operand];
  const double bytes = bytes_to_send(port, deployment);
  double seconds = network.send_seconds(bytes, from, to);
  if (const auto whole = static_cast<double>(port.bytes); bytes < whole) {
    seconds +=
        network.seconds({Collective::all_gather, axes_with_copies(port, network.mesh()), whole});
  }
  const bool has_gradient = kind.operands[send.operand].has_gradient;
  return {.part = send.part,
          .totals = totals_of_send(seconds, has_gradient, deployment),
          .bytes_received = bytes,
          .bytes_sent_back = has_gradient ? bytes : 0};
}

// After its own stage has reduced a gradient, each device adds up its shard with the other stages'.
void add_reduction_between_stages(const Candidate& candidate, const Network& network,
                                  const Deployment& deployment, std::span<PartShare> holders) {
  const AxisSet state_axes = candidate.ports[0].gradient.axes_of(Layout::kPartial);
  const std::int64_t shards =
      deployment.training.shards_gradients ? 1 : deployment.mesh.size_of(state_axes);
  const double bytes = static_cast<double>(candidate.gradient_bytes) / static_cast<double>(shards);
  std::vector<std::uint32_t> stages;
  for (const PartShare& holder : holders) {
    stages.push_back(deployment.schedule().stage_of(holder.part));
  }
  const auto count = static_cast<double>(stages.size());
  for (PartShare& holder : holders) {
    holder.totals.update += network.all_reduce_seconds(bytes, stages);
    holder.bytes_reduced = 2 * bytes * (count - 1) / count;
  }
}

}  // namespace

PartShares shares_of_node(const TimeModel& model, NodeId node, const Candidate& candidate) {
  const StepGraph& step = model.step();
  PartShares shares{{step.part_of(node), candidate.totals, true}};
  if (const auto crossing = step.crossings.find(node); crossing != step.crossings.end()) {
    add_shares_of_crossing(crossing->second, step.kind_of(node), candidate, model.network(),
                           model.deployment(), shares);
  }
  return shares;
}

void add_shares_of_crossing(const StepGraph::Crossing& crossing, const NodeKind& kind,
                            const Candidate& candidate, const Network& network,
                            const Deployment& deployment, PartShares& shares) {
  for (const std::uint32_t part : crossing.copies) shares.push_back({part, candidate.totals, true});
  if (shares.size() > 1 && candidate.gradient_bytes > 0) {
    add_reduction_between_stages(candidate, network, deployment, {shares.data(), shares.size()});
  }
  for (const StepGraph::Crossing::Send send : crossing.sends) {
    shares.push_back(share_of_send(send, kind, candidate, network, deployment));
  }
}

double bytes_to_send(const Port& port, const Deployment& deployment) {
  const Mesh& mesh = deployment.mesh;
  const std::int64_t senders =
      deployment.stack.splits_sends ? mesh.size_of(axes_with_copies(port, mesh)) : 1;
  return static_cast<double>(port.bytes) / static_cast<double>(senders);
}

Totals totals_of_send(double seconds, bool has_gradient, const Deployment& deployment) {
  const double exposed = deployment.exposed_shares().sends * seconds;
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
