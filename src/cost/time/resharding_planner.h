#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <span>
#include <vector>

#include "base/lazy.h"
#include "hardware/network.h"
#include "model/graph/tensor.h"
#include "problem/problem.h"

namespace shardwright {

using LayoutId = std::uint32_t;

// The totals of a path, which is a sequence of steps from one layout to another.
struct Resharding {
  double seconds = 0;    // Infinite if there is no path.
  Bytes copy_bytes = 0;  // The result's size, or 0 if it is the buffer that the path began with.
  Bytes peak_bytes = 0;  // The most that is held at once, not counting that first buffer.
  LayoutId previous = 0;
  std::uint32_t last_step = 0;  // An index into the steps from `previous`.
};

// Shortest paths among all layouts of one kind of tensor. Thread-safe.
class ReshardingPlanner {
 public:
  // Throws an InputError if the tensor has too many layouts on this mesh. With `stays_even`, no
  // step leads to an uneven layout. `bucket_bytes` is as in Network::seconds.
  ReshardingPlanner(const Shape& shape, double element_bytes, const Network& network,
                    bool stays_even = false, double bucket_bytes = 0);

  LayoutId id_of(const Layout& layout) const { return ids_.at(layout); }
  // The fastest path to each layout.
  std::span<const Resharding> fastest_from(LayoutId start) const;
  // A path with the least peak to each layout.
  std::span<const Resharding> smallest_from(LayoutId start) const;
  // The fastest path to each layout among those whose peak is at most `peak_limit`. Not cached.
  std::vector<Resharding> fastest_within(LayoutId start, Bytes peak_limit) const;

  // These three describe the fastest path whose peak is at most `peak_limit`. `steps` includes the
  // local steps, and `transfers` has only the collectives. Both need such a path to exist.
  Resharding between(LayoutId start, LayoutId end, Bytes peak_limit = kNoMemoryLimit) const;
  std::vector<PlannedStep> steps(LayoutId start, LayoutId end,
                                 Bytes peak_limit = kNoMemoryLimit) const;
  std::vector<Transfer> transfers(LayoutId start, LayoutId end,
                                  Bytes peak_limit = kNoMemoryLimit) const;

 private:
  struct PricedStep {
    Transfer transfer;
    LayoutId result = 0;
    double seconds = 0;
  };

  std::vector<Resharding> shortest_paths(LayoutId start, Bytes peak_limit,
                                         const auto& length_of) const;

  boost::unordered_flat_map<Layout, LayoutId> ids_;
  std::vector<Layout> layouts_;
  std::vector<Bytes> piece_bytes_;
  std::vector<std::vector<PricedStep>> steps_;
  std::vector<Lazy<std::vector<Resharding>>> fastest_;
  std::vector<Lazy<std::vector<Resharding>>> smallest_;
};

}  // namespace shardwright
