#pragma once

#include <tbb/parallel_for.h>

#include <optional>
#include <string>
#include <vector>

#include "base/team.h"
#include "partition/mpi/communicator.h"
#include "shardwright/error.h"

// Spreads `count` pieces of work over the ranks and their threads. All these functions are
// collective. If pieces throw an InputError, all ranks throw that of the first, however the work
// was spread.
namespace shardwright {

// Calls `work(index)` for this rank's share.
void for_each_in_share(std::size_t count, const Communicator& ranks, const auto& work) {
  const Communicator::Share share = ranks.share_of(count);
  std::vector<std::optional<std::string>> errors(share.last - share.first);
  tbb::parallel_for(share.first, share.last, [&](std::size_t index) {
    try {
      work(index);
    } catch (const InputError& error) {
      errors[index - share.first] = error.what();
    }
  });
  ranks.fail_together([&] {
    for (const std::optional<std::string>& error : errors) {
      if (error) throw InputError(*error);
    }
  });
}

// The results of `work(index)` for this rank's share.
auto work_on_share(std::size_t count, const Communicator& ranks, const auto& work) {
  const Communicator::Share share = ranks.share_of(count);
  std::vector<decltype(work(count))> results(share.last - share.first);
  for_each_in_share(count, ranks,
                    [&](std::size_t index) { results[index - share.first] = work(index); });
  return results;
}

// The results of all pieces in order, on every rank.
auto share_out(std::size_t count, const Communicator& ranks, const auto& work) {
  return ranks.all_gather(work_on_share(count, ranks, work));
}

// The same for pieces that each return a list: the lists joined.
auto share_out_and_join(std::size_t count, const Communicator& ranks, const auto& work) {
  decltype(work(count)) joined;
  for (const auto& list : work_on_share(count, ranks, work)) {
    joined.insert(joined.end(), list.begin(), list.end());
  }
  return ranks.all_gather(std::move(joined));
}

// The ranks with their threads. Not collective.
Team team_of(const Communicator& ranks);

}  // namespace shardwright
