#pragma once

#include <filesystem>
#include <limits>
#include <optional>
#include <string>

#include "partition/mpi/communicator.h"

namespace shardwright {

// The solver's own memory, as opposed to that of the devices that it plans for.
struct Ram {
  // On the host that has least for each of its ranks.
  double bytes_per_rank = std::numeric_limits<double>::infinity();
  int ranks_on_host = 1;
  int rank_count = 1;  // Of those that share the work.

  // As in "about 31 GB of RAM on each rank, but each has 12 GB".
  std::string shortage_text(double bytes_needed) const;
};

// Collective, and the same on all ranks. A host has its physical memory, or what its control groups
// allow, or what the variable SHARDWRIGHT_RAM_GB says. Throws an InputError if that is no number.
Ram find_ram(const Communicator& ranks);

// The bytes that this process's control groups allow. Tests give another `root`.
std::optional<double> ram_quota(const std::filesystem::path& root = "/");

}  // namespace shardwright
