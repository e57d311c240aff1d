#pragma once

#include <memory>

#include "partition/mpi/communicator.h"

namespace shardwright {

// Runs MPI's own collectives within groups of ranks, so that calibration can time them. MPI must be
// running. Every call but size() is collective.
class CollectiveBenchmark {
 public:
  // Which ranks form a group: those of one machine, or the n-th rank of every machine.
  enum class Reach : std::uint8_t { machine, across_machines };

  // Throws an InputError unless all machines have equally many ranks, numbered consecutively.
  CollectiveBenchmark(const Communicator& ranks, Reach reach);
  ~CollectiveBenchmark();
  CollectiveBenchmark(const CollectiveBenchmark&) = delete;
  CollectiveBenchmark& operator=(const CollectiveBenchmark&) = delete;

  int size() const { return size_; }
  // Runs an all-gather, a reduce-scatter, an all-to-all and an all-reduce, on a buffer that has
  // `floats_each` floats for each member of the group.
  void run_each_kind(std::size_t floats_each);

 private:
  struct Group;
  std::unique_ptr<Group> group_;
  int size_ = 1;
  std::vector<float> outgoing_;
  std::vector<float> incoming_;
};

}  // namespace shardwright
