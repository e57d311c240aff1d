#pragma once

#include <span>
#include <vector>

#include "base/lazy.h"
#include "hardware/cluster.h"
#include "layout/resharding.h"

namespace shardwright {

// What one collective moves. `bytes` is the larger of one device's buffers before and after.
struct Transfer {
  Collective collective = Collective::local;
  AxisSet axes = 0;
  double bytes = 0;
};

// One step of a resharding, with the layout that it leads to.
struct PlannedStep {
  Transfer transfer;
  Layout result;
  double seconds = 0;
};

// Prices collectives on a mesh that is laid over a cluster in order, once for each stage of a
// pipeline. Thread-safe.
class Network {
 public:
  Network(Mesh mesh, Cluster cluster, std::int64_t stages = 1);

  const Mesh& mesh() const { return mesh_; }
  const Cluster& cluster() const { return cluster_; }

  // A transfer smaller than `bucket_bytes` is joined with others like it, and takes its share of
  // the bucket's time.
  double seconds(const Transfer& transfer, double bucket_bytes = 0) const;
  // As in collectives.h.
  double least_gather_seconds(AxisSet axes, double bytes) const;
  // The bytes that each device sends.
  double bytes_sent(const Transfer& transfer) const;

  // In these two, each device talks to those at its own place in the other stages' meshes.
  double send_seconds(double bytes, std::int64_t from_stage, std::int64_t to_stage) const;
  double all_reduce_seconds(double bytes, std::span<const std::uint32_t> stages) const;

 private:
  std::int64_t devices_used_in_unit(std::size_t level) const;
  double most_units_spanned(AxisSet axes, std::int64_t devices_per_unit) const;
  const std::vector<double>& units_spanned_by_level(AxisSet axes) const;
  // The innermost level that joins all devices of two stages.
  std::size_t level_between(std::int64_t one_stage, std::int64_t other_stage) const;

  Mesh mesh_;
  Cluster cluster_;
  std::int64_t stages_;
  std::vector<Lazy<std::vector<double>>> units_spanned_;  // By set of axes.
};

}  // namespace shardwright
