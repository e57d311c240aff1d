#pragma once

#include <memory>

#include "partition/mpi/communicator.h"

namespace shardwright {

// MPI's own collectives within groups of ranks, for timing them. MPI must be running. All but
// size() is collective.
class CollectiveTrial {
 public:
  // The ranks of one machine, or those that have the same place on their machines.
  enum class Reach : std::uint8_t { machine, across_machines };

  // Throws an InputError unless the machines have equal runs of consecutive ranks.
  CollectiveTrial(const Communicator& ranks, Reach reach);
  ~CollectiveTrial();
  CollectiveTrial(const CollectiveTrial&) = delete;
  CollectiveTrial& operator=(const CollectiveTrial&) = delete;

  int size() const { return size_; }
  // An all-gather, a reduce-scatter, an all-to-all and an all-reduce, of a buffer that has so many
  // floats for each member.
  void run_each_kind(std::size_t floats_each);

 private:
  struct Group;
  std::unique_ptr<Group> group_;
  int size_ = 1;
  std::vector<float> outgoing_;
  std::vector<float> incoming_;
};

}  // namespace shardwright
