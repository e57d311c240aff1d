#include "partition/mpi/cpus.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <string>
#include <thread>

#include "partition/mpi/control_groups.h"

namespace shardwright {
namespace {

namespace fs = std::filesystem;

cpu_set_t mask_of(pid_t process) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  if (sched_getaffinity(process, sizeof(mask), &mask) == 0) return mask;
  // The kernel knows of more CPUs than the mask can hold.
  for (unsigned cpu = 0; cpu < std::thread::hardware_concurrency(); ++cpu) CPU_SET(cpu, &mask);
  return mask;
}

// Whether Open MPI's or MPICH's mpirun started the process as a rank. Only these are recognised,
// since the user can tell them not to bind ranks to CPUs.
bool is_rank(pid_t process) {
  std::ifstream variables(fmt::format("/proc/{}/environ", process));
  std::string variable;
  while (getline(variables, variable, '\0')) {
    if (variable.starts_with("OMPI_COMM_WORLD_RANK=") || variable.starts_with("MPI_LOCALRANKID="))
      return true;
  }
  return false;
}

// The mpirun process or daemon that started this rank, skipping any wrapper scripts in between.
pid_t launcher() {
  pid_t process = getppid();
  while (is_rank(process)) {
    std::ifstream status(fmt::format("/proc/{}/status", process));
    for (std::string word; status >> word && word != "PPid:";) continue;
    if (!(status >> process)) break;
  }
  return process;
}

// The CPU limit of one control group. Version 2 keeps quota and period in one file, and version 1
// in two. A group without a limit has the quota "max" or -1.
std::optional<double> quota_in(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::optional<double> cpu_quota(const fs::path& root) {
  return least_limit_of_control_groups(root, quota_in);
}

Cpus count_cpus(const Communicator& ranks) {
  const cpu_set_t mine = mask_of(0);
  const std::vector<cpu_set_t> masks = ranks.on_this_machine(mine);
  cpu_set_t used = mine;
  int sharers = 0;
  for (const cpu_set_t& mask : masks) {
    cpu_set_t common;
    CPU_AND(&common, &mine, &mask);
    CPU_OR(&used, &used, &mask);
    if (CPU_COUNT(&common) > 0) ++sharers;
  }
  const auto allowed = static_cast<int>(std::ceil(cpu_quota().value_or(CPU_SETSIZE)));
  Cpus cpus;
  cpus.usable = std::clamp(CPU_COUNT(&mine), 1, allowed);
  cpus.share = std::max(1, std::min(CPU_COUNT(&mine) / std::max(1, sharers),
                                    allowed / static_cast<int>(masks.size())));
  // The launcher keeps the CPUs that the job was given.
  if (is_rank(getpid())) {
    const cpu_set_t given = mask_of(launcher());
    cpus.idle = std::max(0, std::min(CPU_COUNT(&given), allowed) - CPU_COUNT(&used));
  }
  return cpus;
}

}  // namespace shardwright
