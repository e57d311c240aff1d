#pragma once

namespace shardwright {

// Calls `visit(key, member)` for each real number of a Cluster, under its name in our files.
void for_each_cluster_number(auto& cluster, const auto& visit) {
  visit("flops_per_second", cluster.flops_per_second);
  visit("memory_bytes_per_second", cluster.memory_bytes_per_second);
  visit("node_bytes_per_second", cluster.within_node.bytes_per_second);
  visit("node_latency_seconds", cluster.within_node.latency_seconds);
  visit("network_bytes_per_second", cluster.between_nodes.bytes_per_second);
  visit("network_latency_seconds", cluster.between_nodes.latency_seconds);
  visit("launch_seconds", cluster.launch_seconds);
  visit("efficiency", cluster.efficiency);
  visit("exposed_share", cluster.exposed_share);
}

}  // namespace shardwright
