#pragma once

#include <string>
#include <string_view>

#include "hardware/presets.h"
#include "io/json/json.h"

// A cluster as JSON, in a file of its own or within a plan. docs/hardware.md has the format.
namespace shardwright {

inline constexpr std::string_view kClusterFormat = "shardwright-cluster/1";

// Presets, here and below, are those of the cost model's `version`.
Cluster read_cluster(const JsonField& document, int version = kCostModelVersion);
// The object lists every number, so that it depends on no preset.
boost::json::object cluster_object(const Cluster& cluster);

// Collective. Loads what --cluster names: a preset, a file's path, or a file's JSON itself.
Cluster load_cluster(const std::string& option, const Communicator& ranks = {},
                     int version = kCostModelVersion);
bool names_cluster_file(const std::string& option);
// A value of --cluster that needs no file, and is equal for equal clusters.
std::string cluster_option(const Cluster& cluster, int version = kCostModelVersion);

}  // namespace shardwright
