#pragma once

#include <filesystem>
#include <optional>

#include "partition/mpi/communicator.h"

namespace shardwright {

struct Cpus {
  int usable = 1;  // By this rank.
  int share = 1;   // Of those, when its neighbours on the machine have theirs.
  int idle = 0;    // That mpirun has on this machine, but has bound no rank to.
};

// Collective.
Cpus count_cpus(const Communicator& ranks);

// How many CPUs' worth of time this process's control groups allow, if they set a limit. `root` is
// that of the file system.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace shardwright
