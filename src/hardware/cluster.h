#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardwright {

// Equal devices, joined by levels of links. Rates are peak rates, per device and per direction.
struct Cluster {
  static constexpr std::int64_t kAllDevices = std::int64_t{1} << 40;  // More than any mesh has.

  // The links that join each run of `devices` consecutive devices: a node, a rack or all of them.
  struct Level {
    std::string name;
    std::int64_t devices = kAllDevices;
    double bytes_per_second = 0;
    double latency_seconds = 0;  // For each doubling of the group.

    bool operator==(const Level&) const = default;
  };

  std::string name;
  std::int64_t memory_bytes = 0;
  // Dense, on 16-bit elements; halved for each doubling of their size.
  double flops_per_second = 0;
  double memory_bytes_per_second = 0;
  // Innermost first. Each joins a multiple of the devices of the one before, and the last joins
  // all.
  std::vector<Level> levels;
  double launch_seconds = 0;  // Of any collective.
  double efficiency = 1;      // The share of each peak rate that real kernels reach.
  // The share of weight gathers and gradient reductions that compute does not hide.
  double exposed_share = 1;

  std::int64_t devices_per_node() const { return levels.at(0).devices; }
  bool operator==(const Cluster&) const = default;
};

// Upper and lower case are alike.
std::optional<Cluster> find_cluster_preset(std::string_view name);
// For messages: "a100, a100-40gb, ...".
std::string cluster_preset_names();
// A preset. Throws an InputError for an unknown name.
Cluster cluster_named(std::string_view name);

}  // namespace shardwright
