#include "partition/mpi/rank_groups.h"

#include <algorithm>
#include <numeric>

namespace shardwright {
namespace {

// A group of one rank needs no MPI, which lets it run its jobs on several threads.
Communicator ranks_of_group(int group, int group_count, const Communicator& ranks) {
  if (group_count == ranks.size()) return {};
  if (group_count == 1) return ranks;
  const Communicator members = ranks.split(group);
  return members.size() == 1 ? Communicator() : members;
}

}  // namespace

// Longest processing time first: each job, from the largest down, goes to the least loaded group.
RankGroup deal_to_groups(std::span<const double> work, const Communicator& ranks) {
  const auto group_count = static_cast<int>(std::clamp<std::size_t>(work.size(), 1, ranks.size()));
  const auto own = static_cast<int>(std::int64_t{ranks.rank()} * group_count / ranks.size());
  std::vector<std::size_t> jobs(work.size());
  std::iota(jobs.begin(), jobs.end(), 0);
  std::ranges::stable_sort(jobs, std::greater(), [&](std::size_t job) { return work[job]; });

  RankGroup group{ranks_of_group(own, group_count, ranks), {}};
  std::vector<double> loads(group_count);
  for (const std::size_t job : jobs) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += work[job];
    if (lightest - loads.begin() == own) group.jobs.push_back(job);
  }
  std::ranges::sort(group.jobs);
  return group;
}

}  // namespace shardwright
