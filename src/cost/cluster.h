#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace shardwright {

// Equal devices, in equal nodes. Rates are peak rates, per device and per direction.
struct Cluster {
  struct Link {
    double bytes_per_second = 0;
    double latency_seconds = 0;  // For each doubling of the group.
  };

  std::string name;
  std::int64_t memory_bytes = 0;
  double flops_per_second =
      0;  // Dense, on 16-bit elements; halved for each doubling of their size.
  double memory_bytes_per_second = 0;
  std::int64_t devices_per_node = 1;
  Link within_node;
  Link between_nodes;
  double launch_seconds = 0;  // Of any collective.
  double efficiency = 1;      // The share of each peak rate that real kernels reach.
  // The share of weight gathers and gradient reductions that compute does not hide.
  double exposed_share = 1;
};

// Throws an InputError for an unknown name.
Cluster cluster_named(std::string_view name);

}  // namespace shardwright
