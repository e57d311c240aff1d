#include "hardware/cluster.h"

#include <fmt/format.h>

#include <array>
#include <boost/algorithm/string/predicate.hpp>

#include "shardwright/error.h"

namespace shardwright {
namespace {

struct DataSheet {
  std::string_view name;
  std::int64_t memory_gibibytes;
  double flops_per_second;
  double memory_bytes_per_second;
  std::int64_t devices_on_nvlink;
  double nvlink_bytes_per_second;   // In one direction, so half of what is advertised.
  double network_bytes_per_second;  // One port for each device, as in the DGX systems.
  // The versions of the cost model that use this row. To correct a released number, end its row at
  // the last released version and add a new row.
  int first_version = kAsFirstReleased;
  int last_version = kCostModelVersion;

  bool is_in(int version) const { return first_version <= version && version <= last_version; }
};

constexpr std::array<DataSheet, 6> kDataSheets{{
    {"a100", 80, 312e12, 2.039e12, 8, 300e9, 25e9},
    {"a100-40gb", 40, 312e12, 1.555e12, 8, 300e9, 25e9},
    {"h100", 80, 989e12, 3.35e12, 8, 450e9, 50e9},
    {"h200", 141, 989e12, 4.8e12, 8, 450e9, 50e9},
    {"b200", 180, 2250e12, 8e12, 8, 900e9, 50e9},
    {"gb200-nvl72", 186, 2500e12, 8e12, 72, 900e9, 50e9},
}};

Cluster cluster_of(const DataSheet& sheet, const PresetAssumptions& assumed) {
  return {.name = std::string(sheet.name),
          .memory_bytes = sheet.memory_gibibytes << 30,
          .flops_per_second = sheet.flops_per_second,
          .memory_bytes_per_second = sheet.memory_bytes_per_second,
          .levels = {{"node", sheet.devices_on_nvlink, sheet.nvlink_bytes_per_second,
                      assumed.node_latency_seconds},
                     {"network", Cluster::kAllDevices, sheet.network_bytes_per_second,
                      assumed.network_latency_seconds}},
          .launch_seconds = assumed.launch_seconds,
          .efficiency = assumed.efficiency,
          .exposed_share = assumed.exposed_share};
}

}  // namespace

std::optional<Cluster> find_cluster_preset(std::string_view name, int version) {
  for (const DataSheet& sheet : kDataSheets) {
    if (sheet.is_in(version) && boost::algorithm::iequals(name, sheet.name)) {
      return cluster_of(sheet, rules_of_version(version).presets);
    }
  }
  return std::nullopt;
}

std::string cluster_preset_names(int version) {
  std::string names;
  for (const DataSheet& sheet : kDataSheets) {
    if (sheet.is_in(version)) names += fmt::format("{}{}", names.empty() ? "" : ", ", sheet.name);
  }
  return names;
}

Cluster cluster_named(std::string_view name, int version) {
  if (const std::optional<Cluster> preset = find_cluster_preset(name, version)) return *preset;
  throw InputError(fmt::format("there is no cluster preset '{}'; use one of {}", name,
                               cluster_preset_names(version)));
}

}  // namespace shardwright
