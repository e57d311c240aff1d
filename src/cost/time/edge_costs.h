#pragma once

#include <array>
#include <cmath>
#include <compare>
#include <span>
#include <vector>

#include "cost/step/step_graph.h"
#include "cost/strategies/candidates.h"
#include "cost/time/path_times.h"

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

// The seconds of an edge's collectives: in each pass of a micro-batch, and once a step.
struct EdgeTraffic {
  double forward = 0;
  double backward = 0;
  double once = 0;

  Totals totals_under(double exposed_share) const;
};

inline double exposed_share_of(const Operand& tensor, const Deployment& deployment) {
  const ExposedShares shares = deployment.exposed_shares();
  return tensor.is_weight ? shares.weights : shares.activations;
}

// What one kind of edge costs for any pair of strategies.
class EdgeCosts {
 public:
  struct Entry {
    double seconds = 0;  // What the edge adds to the plain sum. Infinite if the pair is forbidden.
    std::array<Bytes, kEdgeBufferCount> buffers{};
    bool is_recomputed = false;
    bool reduces_once = false;  // The gradient's path runs once a step.
    // One run of each path.
    double value_seconds = 0;
    double gradient_seconds = 0;

    Bytes bytes_of(EdgeBuffer buffer) const { return buffers[static_cast<std::size_t>(buffer)]; }
    Bytes bytes_held(const LiveRange<EdgeBuffer>& live_range) const {
      return applies(live_range.when, is_recomputed) ? live_range.count * bytes_of(live_range.what)
                                                     : 0;
    }
  };

  // What a second on each path, and a byte in each buffer, adds to an objective.
  struct Rates {
    std::array<double, 2> value;     // Without recomputation, and with it.
    std::array<double, 2> gradient;  // For each micro-batch, and once a step.
    std::array<std::array<double, kEdgeBufferCount>, 2> bytes{};  // Like `value`.

    double seconds_of(const Entry& entry) const {
      if (std::isinf(entry.seconds)) return entry.seconds;
      const std::size_t side = entry.is_recomputed ? 1 : 0;
      double seconds = value[side] * entry.value_seconds +
                       gradient[entry.reduces_once ? 1 : 0] * entry.gradient_seconds;
      for (std::size_t i = 0; i < kEdgeBufferCount; ++i)
        seconds += bytes[side][i] * static_cast<double>(entry.buffers[i]);
      return seconds;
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
  Entry bound_at(Strategy source, Strategy reader, const PeakRange& range = {}) const;

  // Writes what the entries of `among` cost, without keeping them. If the range has only the
  // fastest paths, it must have no other limits, and the rates must put no price on peaks.
  void write_table(std::span<const Strategy> sources, std::span<const Strategy> readers,
                   const PeakRange& range, const Rates& rates, PathTimesCache& paths,
                   double* table) const;

  EdgeTraffic traffic_of(const Entry& entry) const;
  Totals totals_of(const Entry& entry) const {
    return traffic_of(entry).totals_under(exposed_share_);
  }
  Rates rates_under(const Totals& weights) const;

  // The rest describes the fastest paths whose peaks are within `limits`.
  Entry at(Strategy source, Strategy reader, PathPeaks limits = kNoPeakLimits) const;
  // The tensor's resharding, and then its gradient's.
  std::array<RepeatedResharding, 2> reshardings(Strategy source, Strategy reader,
                                                PathPeaks limits = kNoPeakLimits) const;
  std::vector<PlannedStep> value_steps(Strategy source, Strategy reader, PathPeaks limits) const;
  std::vector<PlannedStep> gradient_steps(Strategy source, Strategy reader, PathPeaks limits) const;

 private:
  // There is one for each strategy of each kind of edge, so its LayoutIds are kept short.
  struct End {
    std::uint16_t value = 0;
    std::uint16_t gradient = 0;
    bool is_recomputed = false;
  };

  void for_each_among(std::span<const Strategy> sources, std::span<const Strategy> readers,
                      const PeakRange& range, const auto& visit) const;
  bool allows_slower_paths(const PeakRange& range) const {
    return allows_slower_paths_ && !range.has_only_fastest;
  }
  bool runs_again(bool is_recomputed) const;
  bool reduces_once(End from, End to) const;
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
