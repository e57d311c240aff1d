#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "hardware/cluster.h"
#include "stack/versions.h"

// The clusters that have names. A preset's numbers belong to a version of the cost model.
namespace shardwright {

// Case is ignored.
std::optional<Cluster> find_cluster_preset(std::string_view name, int version = kCostModelVersion);
// Like find_cluster_preset, but throws an InputError for an unknown name.
Cluster cluster_named(std::string_view name, int version = kCostModelVersion);
// For messages: "a100, a100-40gb, ...".
std::string cluster_preset_names(int version = kCostModelVersion);
// The preset for a device as its driver names it, such as "NVIDIA H100 80GB HBM3".
std::optional<Cluster> find_preset_of_device(std::string_view driver_name);

}  // namespace shardwright
