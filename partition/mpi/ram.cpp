#include "partition/mpi/ram.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "base/numbers.h"
#include "partition/mpi/control_groups.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

constexpr double kBytesPerGigabyte = 1e9;

// The files of control groups' versions 2 and 1. A group without a limit has the word "max".
std::optional<double> ram_limit_in(const std::filesystem::path& group) {
  for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
    if (double bytes = 0; std::ifstream(group / file) >> bytes) return bytes;
  }
  return std::nullopt;
}

double bytes_of_host() {
  if (const char* given = std::getenv("SHARDWRIGHT_RAM_GB")) {
    const std::optional<double> gigabytes = parse_real_number(given);
    if (gigabytes > 0) return gigabytes.value() * kBytesPerGigabyte;
    throw InputError(fmt::format(
        "SHARDWRIGHT_RAM_GB is '{}'; set it to a host's gigabytes, as in 64, or unset it", given));
  }
  const double physical =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  return std::min(physical, ram_quota().value_or(physical));
}

std::string gigabytes_text(double bytes) {
  const double gigabytes = bytes / kBytesPerGigabyte;
  return gigabytes < 10 ? fmt::format("{:.2g} GB", gigabytes) : fmt::format("{:.0f} GB", gigabytes);
}

}  // namespace

std::string Ram::shortage_text(double bytes_needed) const {
  return fmt::format(
      "about {} of RAM on each rank, but {} {}", gigabytes_text(bytes_needed),
      ranks_on_host == 1 ? "a host has" : fmt::format("the {} on a host each have", ranks_on_host),
      gigabytes_text(bytes_per_rank));
}

std::optional<double> ram_quota(const std::filesystem::path& root) {
  return least_limit_of_control_groups(root, ram_limit_in);
}

Ram find_ram(const Communicator& ranks) {
  Ram own{0, static_cast<int>(ranks.on_this_machine(0).size()), ranks.size()};
  ranks.fail_together([&] { own.bytes_per_rank = bytes_of_host() / own.ranks_on_host; });
  return std::ranges::min(ranks.all_gather(std::vector{own}), {}, &Ram::bytes_per_rank);
}

}  // namespace shardwright
