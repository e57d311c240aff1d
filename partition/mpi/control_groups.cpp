#include "partition/mpi/control_groups.h"

#include <algorithm>
#include <fstream>
#include <string>

namespace shardwright {

std::optional<double> least_limit_of_control_groups(
    const std::filesystem::path& root,
    const std::function<std::optional<double>(const std::filesystem::path&)>& limit_in) {
  std::optional<double> least;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (getline(groups, id, ':') && getline(groups, controllers, ':') && getline(groups, group)) {
    // Any control group from the root down to the process's own may set a limit.
    std::filesystem::path folder = root / "sys/fs/cgroup";
    for (const std::filesystem::path& name : std::filesystem::path(controllers + group)) {
      folder /= name.relative_path();
      const std::optional<double> limit = limit_in(folder);
      if (limit) least = std::min(*limit, least.value_or(*limit));
    }
  }
  return least;
}

}  // namespace shardwright
