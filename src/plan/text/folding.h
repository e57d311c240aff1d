#pragma once

#include <string>
#include <vector>

#include "partition/mpi/communicator.h"
#include "plan/sharding.h"

namespace shardwright {

// Entries whose names differ only in a layer's number, and that are shaped and sharded alike.
template <class Entry>
struct Fold {
  std::string name;  // Such as "layers.{0-3,7}.up.weight".
  Entry first;
  std::vector<std::size_t> members = {};
  std::vector<std::string> member_names = {};
};

// The folds come in the order in which each pattern of name first appears.
std::vector<Fold<PlacedTensor>> fold_tensors(const LazyList<PlacedTensor>& tensors);
std::vector<Fold<PlacedOperator>> fold_operators(const LazyList<PlacedOperator>& operators);

// Collective. The same on rank 0, but without the members, which would take much memory.
std::vector<Fold<PlacedTensor>> fold_tensors_briefly(const LazyList<PlacedTensor>& tensors,
                                                     const Communicator& ranks);

}  // namespace shardwright
