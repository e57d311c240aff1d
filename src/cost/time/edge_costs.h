#pragma once

#include <array>
#include <compare>
#include <span>
#include <vector>

#include "cost/step/step_graph.h"
#include "cost/strategies/candidates.h"
#include "cost/time/resharding_planner.h"

namespace shardwright {

// A number of bytes for each of an edge's two paths: the tensor's and its gradient's.
struct PathPeaks {
  Bytes value = 0;
  Bytes gradient = 0;

  // `buffer` is forward_peak or backward_peak.
  Bytes& operator[](EdgeBuffer buffer) {
    return buffer == EdgeBuffer::backward_peak ? gradient : value;
  }
  auto operator<=>(const PathPeaks&) const = default;
};
inline constexpr PathPeaks kNoPeakLimits{kNoMemoryLimit, kNoMemoryLimit};

// A subset of an edge's paths: those whose peaks lie between two bounds, or only the fastest.
struct PeakRange {
  PathPeaks least = {};
  PathPeaks most = kNoPeakLimits;
  bool has_only_fastest = false;

  auto operator<=>(const PeakRange&) const = default;
};

// What one kind of edge costs for any pair of strategies.
class EdgeCosts {
 public:
  struct Entry {
    double seconds = 0;  // What the edge adds to the step. Infinite if the pair is forbidden.
    std::array<Bytes, kEdgeBufferCount> buffers{};
    bool is_recomputed = false;

    Bytes bytes_of(EdgeBuffer buffer) const { return buffers[static_cast<std::size_t>(buffer)]; }
    Bytes bytes_held(const LiveRange<EdgeBuffer>& live_range) const {
      return applies(live_range.when, is_recomputed) ? bytes_of(live_range.what) : 0;
    }
  };
  // The collectives of a resharding, and how often it runs in a step.
  struct RepeatedResharding {
    std::vector<Transfer> transfers;
    std::int64_t count = 0;
  };

  // The planners must outlive this object.
  EdgeCosts(const EdgeKind& kind, const Operand& as_read, const Deployment& deployment,
            const ReshardingPlanner& values, const ReshardingPlanner& gradients,
            std::span<const Candidate> sources, std::span<const Candidate> readers);

  // The search's table, with a row for each of the sources. An entry has the time of the fastest
  // paths in the range and the buffers of the smallest, so it is a lower bound on every choice of
  // paths. Offering that choice outright would make the tables many times larger.
  std::vector<Entry> among(std::span<const Strategy> sources, std::span<const Strategy> readers,
                           const PeakRange& range = {}) const;
  Entry bound_at(Strategy source, Strategy reader, const PeakRange& range = {}) const {
    return among({&source, 1}, {&reader, 1}, range)[0];
  }

  // The rest describes the fastest paths whose peaks are within `limits`.
  Entry at(Strategy source, Strategy reader, PathPeaks limits = kNoPeakLimits) const;
  // The tensor's resharding, and then its gradient's.
  std::array<RepeatedResharding, 2> reshardings(Strategy source, Strategy reader,
                                                PathPeaks limits = kNoPeakLimits) const;
  std::vector<PlannedStep> value_steps(Strategy source, Strategy reader, PathPeaks limits) const;
  std::vector<PlannedStep> gradient_steps(Strategy source, Strategy reader, PathPeaks limits) const;

 private:
  struct End {
    LayoutId value = 0;
    LayoutId gradient = 0;
    bool is_recomputed = false;
  };

  std::int64_t forward_count(End to) const;
  std::int64_t backward_count(End from, End to) const;
  Entry entry_of(End from, End to, const Resharding& forward, const Resharding& backward) const;

  EdgeKind kind_;
  const Operand* as_read_;
  std::int64_t micro_batches_;
  double exposed_share_;
  bool allows_slower_paths_;
  const ReshardingPlanner* values_;
  const ReshardingPlanner* gradients_;
  std::vector<End> sources_;
  std::vector<End> readers_;
};

}  // namespace shardwright
