#pragma once

#include <string>
#include <string_view>

#include "hardware/cluster.h"
#include "io/json/json.h"

// A cluster as JSON, in a file of its own or within a plan. docs/hardware.md has the format.
namespace shardwright {

inline constexpr std::string_view kClusterFormat = "shardwright-cluster/1";

Cluster read_cluster(const JsonField& document);
// With every number, so that it depends on no preset.
boost::json::object cluster_object(const Cluster& cluster);

// Collective. What --cluster names: a preset, a file's path, or a file's JSON itself.
Cluster load_cluster(const std::string& option, const Communicator& ranks = {});
bool names_cluster_file(const std::string& option);
// A value of --cluster that needs no file, and is equal for equal clusters.
std::string cluster_option(const Cluster& cluster);

}  // namespace shardwright
