#pragma once

#include <filesystem>
#include <string>

#include "partition/mpi/communicator.h"

namespace shardwright {

struct CalibrateRequest {
  std::filesystem::path cluster;
};

// Collective. Each rank stands for one device. Returns a summary of the measurements.
std::string calibrate(const CalibrateRequest& request, const Communicator& ranks);

}  // namespace shardwright
