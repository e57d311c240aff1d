#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hardware/network.h"

// Gradients are reduced on one stream while the backward pass goes on. A group starts when its last
// gradient is ready and the group before it is done. It runs one collective for each distinct
// (collective, axes) among its transfers, on their summed bytes.
//
// Gradients are always given in the order of `ready_seconds`, and groups as one number for each.
namespace shardwright {

struct GradientReduction {
  double ready_seconds = 0;
  std::span<const Transfer> transfers;  // Like layers share one list.
  double bytes = 0;                     // The gradient's size in a bucket.
};

// How long the stream runs on after the backward pass. Groups may have any numbers and need not be
// contiguous; they run in the order of their last gradients. A gradient of group 0 goes alone.
double exposed_seconds(std::span<const GradientReduction> gradients,
                       std::span<const std::int64_t> groups, double backward_end_seconds,
                       const Network& network);

// The contiguous groups, numbered from 1, that leave the least time exposed. Ties go to long
// groups, from the last one back. If all gradients take the same collectives, that gives the fewest
// groups.
std::vector<std::int64_t> best_groups(std::span<const GradientReduction> gradients,
                                      double backward_end_seconds, const Network& network);

// Buckets as groups, numbered from 1. A bucket closes once it holds `bucket_bytes` or more, as in
// PyTorch's DDP.
std::vector<std::int64_t> bucket_groups(std::span<const GradientReduction> gradients,
                                        double bucket_bytes);

}  // namespace shardwright
