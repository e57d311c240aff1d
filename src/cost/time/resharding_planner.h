#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/lazy.h"
#include "hardware/network.h"
#include "layout/layout_graph.h"
#include "model/graph/tensor.h"
#include "problem/problem.h"

namespace shardwright {

// The totals of a path, which is a sequence of steps from one layout to another.
struct Resharding {
  double seconds = 0;    // Infinite if there is no path.
  Bytes copy_bytes = 0;  // The result's size, or 0 if it is the buffer that the path began with.
  Bytes peak_bytes = 0;  // The most that is held at once, not counting that first buffer.
  LayoutId previous = 0;
  std::uint32_t last_step = 0;  // Its number in the LayoutGraph.
};

// Throws an InputError if the tensor has too many layouts on this mesh.
std::shared_ptr<const LayoutGraph> layout_graph_of(const Shape& shape, const Mesh& mesh,
                                                   bool stays_even);

// Shortest paths among all layouts of one kind of tensor. Thread-safe.
class ReshardingPlanner {
 public:
  using Paths = std::shared_ptr<const std::vector<Resharding>>;  // By the layout that they lead to.
  // The paths between all layouts take about a megabyte on three axes. A model with thousands of
  // sizes of tensor cannot keep those.
  enum class Keeps : std::uint8_t { all_paths, paths_asked_for };

  // `bucket_bytes` is as in Network::seconds.
  ReshardingPlanner(std::shared_ptr<const LayoutGraph> graph, const Shape& shape,
                    double element_bytes, const Network& network, double bucket_bytes, Keeps keeps);
  ReshardingPlanner(const Shape& shape, double element_bytes, const Network& network,
                    bool stays_even = false)
      : ReshardingPlanner(layout_graph_of(shape, network.mesh(), stays_even), shape, element_bytes,
                          network, 0, Keeps::all_paths) {}

  const LayoutGraph& graph() const { return *graph_; }
  LayoutId id_of(const Layout& layout) const { return graph_->id_of(layout); }
  Bytes piece_bytes(LayoutId layout) const { return piece_bytes_[layout]; }
  double seconds_of_step(std::uint32_t step) const { return prices_[price_numbers_[step]]; }
  // Whether a step from the layout needs a new buffer for its result.
  bool copies(LayoutId from, const LayoutGraph::Step& step) const {
    return step.collective != Collective::local || piece_bytes_[step.result] != piece_bytes_[from];
  }

  // The fastest path to each layout among those whose peak is at most `peak_limit`.
  Paths fastest_from(LayoutId start, Bytes peak_limit = kNoMemoryLimit) const;
  // A path with the least peak to each layout.
  Paths smallest_from(LayoutId start) const;
  Bytes least_peak_between(LayoutId start, LayoutId end) const;

  // These three describe the fastest path whose peak is at most `peak_limit`. `steps` includes the
  // local steps, and `transfers` has only the collectives. Both need such a path to exist.
  Resharding between(LayoutId start, LayoutId end, Bytes peak_limit = kNoMemoryLimit) const;
  std::vector<PlannedStep> steps(LayoutId start, LayoutId end,
                                 Bytes peak_limit = kNoMemoryLimit) const;
  std::vector<Transfer> transfers(LayoutId start, LayoutId end,
                                  Bytes peak_limit = kNoMemoryLimit) const;

 private:
  // The path to each layout on the way to an end, that end first.
  using Route = std::vector<Resharding>;

  Transfer transfer_of(LayoutId from, const LayoutGraph::Step& step) const;
  std::vector<Resharding> shortest_paths(LayoutId start, std::optional<LayoutId> end,
                                         Bytes peak_limit, const auto& length_of) const;
  const Paths& kept_fastest_from(LayoutId start) const;
  const Paths& kept_smallest_from(LayoutId start) const;
  Route route(LayoutId start, LayoutId end, Bytes peak_limit) const;

  std::shared_ptr<const LayoutGraph> graph_;
  std::vector<Bytes> piece_bytes_;
  // Pieces have only a few sizes, so most steps share their price with an earlier one.
  std::vector<double> prices_;
  std::vector<std::uint32_t> price_numbers_;  // By step.
  // Both are by the start, and are empty unless all paths are kept.
  std::vector<Lazy<Paths>> fastest_;
  std::vector<Lazy<Paths>> smallest_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<LayoutId, LayoutId>, Route> routes_;  // The paths asked for.
};

}  // namespace shardwright
