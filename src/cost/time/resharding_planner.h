#pragma once

#include <boost/container_hash/hash.hpp>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/lazy.h"
#include "hardware/network.h"
#include "model/graph/tensor.h"
#include "problem/problem.h"

namespace shardwright {

using LayoutId = std::uint32_t;

// The cheapest sequence of steps from one layout to another.
struct Resharding {
  double seconds = 0;
  Bytes copy_bytes = 0;  // Of the result; none if it is the very buffer that the move began with.
  Bytes peak_bytes = 0;  // Held at once on the way, beside that first buffer.
  LayoutId previous = 0;
  std::uint32_t last_step = 0;  // Among those from `previous`.
};

// Shortest paths among all layouts of one kind of tensor. Thread-safe.
class ReshardingPlanner {
 public:
  // Throws an InputError if the tensor has too many layouts on this mesh. With `stays_even`, no
  // step leads to an uneven layout.
  ReshardingPlanner(const Shape& shape, int element_bytes, const Network& network,
                    bool stays_even = false);

  LayoutId id_of(const Layout& layout) const { return ids_.at(layout); }
  // Indexed by the layout at which they end.
  std::span<const Resharding> reshardings_from(LayoutId start) const;
  // Every step of a move, in order, the local ones too.
  std::vector<PlannedStep> steps(LayoutId start, LayoutId end) const;
  // The collectives of a move, in order.
  std::vector<Transfer> transfers(LayoutId start, LayoutId end) const;

 private:
  struct PricedStep {
    Transfer transfer;
    LayoutId result = 0;
    double seconds = 0;
  };

  std::vector<Resharding> shortest_paths(LayoutId start) const;

  std::unordered_map<Layout, LayoutId, boost::hash<Layout>> ids_;
  std::vector<Layout> layouts_;
  std::vector<Bytes> piece_bytes_;
  std::vector<std::vector<PricedStep>> steps_;
  std::vector<Lazy<std::vector<Resharding>>> moves_;
};

}  // namespace shardwright
