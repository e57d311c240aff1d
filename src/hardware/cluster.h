#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace shardwright {

// The formats in which a device multiplies matrices.
enum class NumberFormat : std::uint8_t { fp8, half, tf32, fp32, fp64 };

// Equal devices, joined by levels of links. Rates are peak rates, per device and per direction.
struct Cluster {
  static constexpr std::int64_t kAllDevices = std::int64_t{1} << 40;  // More than any mesh has.
  static constexpr double kUsualShare = 0.75;  // Of a peak rate, where nothing was measured.

  // The links that join each run of `devices` consecutive devices: a node, a rack or all of them.
  struct Level {
    std::string name;
    std::int64_t devices = kAllDevices;
    double bytes_per_second = 0;
    double latency_seconds = 0;            // Paid once for each doubling of the group.
    double sustained_share = kUsualShare;  // What a large collective reaches of the rate.
    bool reduces_in_switch = false;        // As NVLink SHARP does.

    bool operator==(const Level&) const = default;
  };

  std::string name;
  std::int64_t memory_bytes = 0;  // What a program can use, which is less than is advertised.
  double flops_per_second = 0;    // The dense rate on 16-bit elements.
  double memory_bytes_per_second = 0;
  // The innermost level comes first. Each level joins a multiple of the devices of the one before,
  // and the last joins all devices.
  std::vector<Level> levels;
  double launch_seconds = 0;  // Added to every collective.
  // If given, every kernel and link reaches exactly this share of its peak rate, whatever its size
  // and whatever the stack says.
  std::optional<double> efficiency = {};
  // If given, it replaces the stack's exposed shares of the weights' traffic and of sends, and
  // nothing hides the activations' traffic.
  std::optional<double> exposed_share = {};

  // The dense rates in other formats. One that is absent halves for each doubling of the size.
  std::map<NumberFormat, double> other_flops_per_second = {};
  double sustained_share = kUsualShare;  // What large products reach, under the limit on power.
  double ampere_share = 1;               // What is left of that with only Ampere's instructions.
  // The devices that share a machine's network ports, if not those of the innermost level.
  std::optional<std::int64_t> devices_per_host = {};

  std::int64_t devices_per_node() const { return levels.at(0).devices; }
  std::int64_t host_size() const { return devices_per_host.value_or(devices_per_node()); }
  double flops_per_second_in(NumberFormat format) const;
  bool operator==(const Cluster&) const = default;
};

// These two change a cluster, and throw an InputError if it has no network between its nodes.
void set_devices_per_host(std::int64_t devices, Cluster& cluster);
void set_host_network_rate(double bits_per_second, Cluster& cluster);

}  // namespace shardwright
