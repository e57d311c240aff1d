#include "hardware/presets.h"

#include <fmt/format.h>

#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <cmath>

#include "shardwright/error.h"

namespace shardwright {
namespace {

// Dense rates in TFLOP/s, and the shares of Cluster.
struct Chip {
  double half;
  double fp8;
  double tf32;
  double fp32;
  double fp64;
  double sustained_share;
  double ampere_share;
};

// Rates in GB/s, for one device and one direction. The network has one port for each device.
struct Links {
  std::int64_t devices;
  double rate;
  double sustained_share;
  bool reduces_in_switch;
  double launch_microseconds;
  double network_rate;
  std::optional<std::int64_t> devices_per_host = {};
};

struct DataSheet {
  std::string_view name;
  std::string_view other_name;
  double usable_gibibytes;
  double memory_gigabytes_per_second;
  Chip chip;
  Links links;
  // Version 1 took the advertised GB as GiB. This is 0 for a preset that it did not have.
  double advertised_gigabytes = 0;
};

// docs/hardware.md says where each number comes from. An A100 has no 8-bit floating point.
constexpr Chip kA100{312, 312, 156, 19.5, 19.5, 0.77, 1};
constexpr Chip kH100{989, 1979, 495, 67, 67, 0.75, 0.62};
constexpr Chip kH100At500Watts{989, 1979, 495, 67, 67, 0.67, 0.62};
constexpr Chip kH800{989, 1979, 495, 67, 1, 0.75, 0.62};
constexpr Chip kB200{2250, 4500, 1125, 75, 37, 0.62, 0.3};
constexpr Chip kGB200{2500, 5000, 1250, 80, 40, 0.62, 0.3};
constexpr Chip kMI300X{1307, 2615, 654, 163, 163, 0.5, 1};
constexpr Chip kL40S{362, 733, 183, 91.6, 1.4, 0.6, 1};

constexpr Links kNvLink3{8, 300, 0.66, false, 9, 25};
constexpr Links kNvLink4{8, 450, 0.74, true, 4, 50};

constexpr std::array<DataSheet, 10> kDataSheets{{
    {"a100", "a100-80", 79.15, 2039, kA100, kNvLink3, 80},
    {"a100-40gb", "a100-40", 39.39, 1555, kA100, kNvLink3, 40},
    {"h100", "h100-80", 79.11, 3350, kH100, kNvLink4, 80},
    {"h100-96", "h100-96gb", 95.0, 2400, kH100At500Watts, kNvLink4},
    {"h800", "h800-80", 79.11, 3350, kH800, {8, 200, 0.8, true, 4, 50}},
    {"h200", "h200-141", 139.72, 4800, kH100, kNvLink4, 141},
    {"b200", "b200-180", 178.35, 8000, kB200, {8, 900, 0.61, true, 9, 50}, 180},
    {"gb200-nvl72", "gb200", 184.0, 8000, kGB200, {72, 900, 0.61, true, 9, 50, 4}, 186},
    {"mi300x", "mi300x-192", 191.98, 5300, kMI300X, {8, 448, 0.7, false, 15, 50}},
    {"l40s", "l40s-48", 44.39, 864, kL40S, {8, 32, 0.6, false, 9, 6.25}},
}};

Cluster first_version_of(const DataSheet& sheet) {
  return {.name = std::string(sheet.name),
          .memory_bytes = std::llround(std::ldexp(sheet.advertised_gigabytes, 30)),
          .flops_per_second = sheet.chip.half * 1e12,
          .memory_bytes_per_second = sheet.memory_gigabytes_per_second * 1e9,
          .levels = {{"node", sheet.links.devices, sheet.links.rate * 1e9, 2e-6},
                     {"network", Cluster::kAllDevices, sheet.links.network_rate * 1e9, 5e-6}},
          .launch_seconds = 5e-6,
          .efficiency = 0.75,
          .exposed_share = 0.25};
}

Cluster cluster_of(const DataSheet& sheet) {
  const Chip& chip = sheet.chip;
  const Links& links = sheet.links;
  return {.name = std::string(sheet.name),
          .memory_bytes = std::llround(std::ldexp(sheet.usable_gibibytes, 30)),
          .flops_per_second = chip.half * 1e12,
          .memory_bytes_per_second = sheet.memory_gigabytes_per_second * 1e9,
          .levels = {{"node", links.devices, links.rate * 1e9, 2e-6, links.sustained_share,
                      links.reduces_in_switch},
                     {"network", Cluster::kAllDevices, links.network_rate * 1e9, 25e-6, 0.96}},
          .launch_seconds = links.launch_microseconds / 1e6,
          .other_flops_per_second = {{NumberFormat::fp8, std::round(chip.fp8 * 1e12)},
                                     {NumberFormat::tf32, std::round(chip.tf32 * 1e12)},
                                     {NumberFormat::fp32, std::round(chip.fp32 * 1e12)},
                                     {NumberFormat::fp64, std::round(chip.fp64 * 1e12)}},
          .sustained_share = chip.sustained_share,
          .ampere_share = chip.ampere_share,
          .devices_per_host = links.devices_per_host};
}

bool is_in(int version, const DataSheet& sheet) {
  return rules_of_version(version).has_stacks || sheet.advertised_gigabytes > 0;
}

}  // namespace

std::optional<Cluster> find_cluster_preset(std::string_view name, int version) {
  for (const DataSheet& sheet : kDataSheets) {
    const bool is_named =
        boost::iequals(name, sheet.name) || boost::iequals(name, sheet.other_name);
    if (!is_named || !is_in(version, sheet)) continue;
    return rules_of_version(version).has_stacks ? cluster_of(sheet) : first_version_of(sheet);
  }
  return std::nullopt;
}

std::string cluster_preset_names(int version) {
  std::string names;
  for (const DataSheet& sheet : kDataSheets) {
    if (is_in(version, sheet)) names += fmt::format("{}{}", names.empty() ? "" : ", ", sheet.name);
  }
  return names;
}

Cluster cluster_named(std::string_view name, int version) {
  if (const std::optional<Cluster> preset = find_cluster_preset(name, version)) return *preset;
  throw InputError(fmt::format("there is no cluster preset '{}'; use one of {}", name,
                               cluster_preset_names(version)));
}

std::optional<Cluster> find_preset_of_device(std::string_view driver_name) {
  const auto has = [&](std::string_view word) { return boost::icontains(driver_name, word); };
  // These cards have other rates than the modules of the same name.
  if (has("PCIe") || has("NVL") || has("GH200")) return std::nullopt;
  if (has("A100") && has("40GB")) return cluster_named("a100-40gb");
  for (const char* name : {"gb200", "b200", "h200", "h800", "h100", "a100", "mi300x", "l40s"}) {
    if (has(name)) return cluster_named(name);
  }
  return std::nullopt;
}

}  // namespace shardwright
