#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stack/versions.h"

namespace shardwright {

// Equal devices, joined by levels of links. Rates are peak rates, per device and per direction.
struct Cluster {
  static constexpr std::int64_t kAllDevices = std::int64_t{1} << 40;  // More than any mesh has.

  // The links that join each run of `devices` consecutive devices: a node, a rack or all of them.
  struct Level {
    std::string name;
    std::int64_t devices = kAllDevices;
    double bytes_per_second = 0;
    double latency_seconds = 0;  // Paid once for each doubling of the group.

    bool operator==(const Level&) const = default;
  };

  std::string name;
  std::int64_t memory_bytes = 0;
  // The dense rate on 16-bit elements. It halves for each doubling of the element size.
  double flops_per_second = 0;
  double memory_bytes_per_second = 0;
  // The innermost level comes first. Each level joins a multiple of the devices of the one before,
  // and the last joins all devices.
  std::vector<Level> levels;
  double launch_seconds = 0;  // Added to every collective.
  double efficiency = 1;      // The share of each peak rate that real kernels reach.
  // The share of weight gathers and gradient reductions that compute does not hide.
  double exposed_share = 1;

  std::int64_t devices_per_node() const { return levels.at(0).devices; }
  bool operator==(const Cluster&) const = default;
};

// A preset, with the numbers that it has in this version of the cost model. Case is ignored.
std::optional<Cluster> find_cluster_preset(std::string_view name, int version = kCostModelVersion);
// Like find_cluster_preset, but throws an InputError for an unknown name.
Cluster cluster_named(std::string_view name, int version = kCostModelVersion);
// For messages: "a100, a100-40gb, ...".
std::string cluster_preset_names(int version = kCostModelVersion);

}  // namespace shardwright
