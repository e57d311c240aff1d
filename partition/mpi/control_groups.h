#pragma once

#include <filesystem>
#include <functional>
#include <optional>

namespace shardwright {

// The least of the limits that this process's control groups set, as in a container or a Slurm job.
// `limit_in` reads one group's folder. `root` is that of the file system.
std::optional<double> least_limit_of_control_groups(
    const std::filesystem::path& root,
    const std::function<std::optional<double>(const std::filesystem::path&)>& limit_in);

}  // namespace shardwright
