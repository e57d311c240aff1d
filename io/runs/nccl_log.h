#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "calibration/fit_links.h"

namespace shardwright {

// What one or more runs of nccl-tests have printed.
struct NcclLog {
  std::string device_name;  // As the driver gives it, such as "NVIDIA H100 80GB HBM3".
  std::int64_t most_devices_on_host = 0;
  std::vector<TimedCollective> measurements;  // With the out-of-place times.
};

// Lines of other programs, such as NCCL's own messages, are passed over. Throws an InputError that
// starts with the path.
NcclLog read_nccl_log(const std::filesystem::path& path);

}  // namespace shardwright
