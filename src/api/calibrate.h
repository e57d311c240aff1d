#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "partition/mpi/communicator.h"

namespace shardwright {

struct CalibrateRequest {
  std::filesystem::path cluster;
  std::vector<std::filesystem::path> nccl_logs = {};  // The output of nccl-tests.
  std::optional<std::string> base = {};               // For those, as for --cluster.
};

// Collective. Fits the links to the logs. Without logs, it measures the ranks, each of which stands
// for one device. Returns a summary.
std::string calibrate(const CalibrateRequest& request, const Communicator& ranks);

}  // namespace shardwright
