#include "cost/network.h"

#include <cmath>

namespace shardwright {
namespace {

// The distance from a device to each of those that differ from it only along `axes`, rising.
std::vector<std::int64_t> member_offsets(const Mesh& mesh, AxisSet axes) {
  std::vector<std::int64_t> offsets{0};
  std::int64_t stride = 1;
  for (std::size_t axis = mesh.axis_count(); axis-- > 0; stride *= mesh.axes()[axis].size) {
    if (!contains(axes, axis)) continue;
    const std::size_t count = offsets.size();
    for (std::int64_t step = 1; step < mesh.axes()[axis].size; ++step) {
      for (std::size_t i = 0; i < count; ++i) offsets.push_back(offsets[i] + step * stride);
    }
  }
  return offsets;
}

// An all-reduce is a reduce-scatter and an all-gather.
double passes_of(Collective collective) {
  if (collective == Collective::local) return 0;
  return collective == Collective::all_reduce ? 2 : 1;
}

}  // namespace

Network::Network(Mesh mesh, Cluster cluster)
    : mesh_(std::move(mesh)),
      cluster_(std::move(cluster)),
      nodes_spanned_(only(mesh_.axis_count())) {}

// The slowest group sets the pace, and groups differ where they do not line up with the nodes.
double Network::most_nodes_spanned(AxisSet axes) const {
  const std::vector<std::int64_t> members = member_offsets(mesh_, axes);
  std::int64_t most = 1;
  for (const std::int64_t first : member_offsets(mesh_, ~axes)) {
    std::int64_t nodes = 0;
    std::int64_t last_node = -1;
    for (const std::int64_t offset : members) {
      const std::int64_t node = (first + offset) / cluster_.devices_per_node;
      if (node != last_node) ++nodes;
      last_node = node;
    }
    most = std::max(most, nodes);
  }
  return static_cast<double>(most);
}

double Network::seconds(const Transfer& transfer) const {
  if (transfer.collective == Collective::local) return 0;
  const auto members = static_cast<double>(mesh_.size_of(transfer.axes));
  const double nodes =
      nodes_spanned_[transfer.axes].get([&] { return most_nodes_spanned(transfer.axes); });
  const double per_node = members / nodes;
  const auto level = [&](const Cluster::Link& link, double parties, double share_sent) {
    return link.latency_seconds * std::ceil(std::log2(parties)) +
           transfer.bytes * share_sent / (link.bytes_per_second * cluster_.efficiency);
  };
  // In an all-to-all every byte has one destination, so neighbours cannot share the far traffic.
  const bool is_personal = transfer.collective == Collective::all_to_all;
  const double near_share = (per_node - 1) / (is_personal ? members : per_node);
  const double far_share = (nodes - 1) / (is_personal ? nodes : members);
  return cluster_.launch_seconds +
         passes_of(transfer.collective) * (level(cluster_.within_node, per_node, near_share) +
                                           level(cluster_.between_nodes, nodes, far_share));
}

double Network::bytes_sent(const Transfer& transfer) const {
  const auto members = static_cast<double>(mesh_.size_of(transfer.axes));
  return passes_of(transfer.collective) * transfer.bytes * (members - 1) / members;
}

}  // namespace shardwright
