#pragma once

#include <filesystem>
#include <optional>

#include "partition/mpi/communicator.h"

namespace shardwright {

struct Cpus {
  int usable = 1;  // The CPUs that this rank may run on.
  int share = 1;   // This rank's fair share of them, beside the other ranks on its machine.
  int idle = 0;    // The CPUs that mpirun was given on this machine, but has bound no rank to.
};

// Collective.
Cpus count_cpus(const Communicator& ranks);

// How many CPUs' worth of time this process's control groups allow, if they set a limit. `root` is
// the root of the file system, which tests replace.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace shardwright
