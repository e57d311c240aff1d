#include "cost/time/overlap.h"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <limits>

namespace shardwright {
namespace {

using FusedTransfers = boost::container::small_vector<Transfer, 4>;

void fuse_into(FusedTransfers& fused, std::span<const Transfer> transfers) {
  for (const Transfer& transfer : transfers) {
    const auto same = std::ranges::find_if(fused, [&](const Transfer& other) {
      return other.collective == transfer.collective && other.axes == transfer.axes;
    });
    if (same == fused.end()) {
      fused.push_back(transfer);
    } else {
      same->bytes += transfer.bytes;
    }
  }
}

// For each gradient, whether it is the last of its group.
std::vector<bool> mark_ends_of(std::span<const std::int64_t> groups) {
  std::vector<bool> is_last(groups.size());
  boost::unordered_flat_set<std::int64_t> later_groups;
  for (std::size_t i = groups.size(); i-- > 0;) {
    const bool goes_on = i + 1 < groups.size() && groups[i + 1] == groups[i];
    is_last[i] = groups[i] == 0 || (!goes_on && later_groups.insert(groups[i]).second);
  }
  return is_last;
}

}  // namespace

double exposed_seconds(std::span<const GradientReduction> gradients,
                       std::span<const std::int64_t> groups, double backward_end_seconds,
                       const Network& network) {
  const std::vector<bool> ends_group = mark_ends_of(groups);
  boost::unordered_flat_map<std::int64_t, FusedTransfers> waiting;
  double end_seconds = std::numeric_limits<double>::lowest();
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    FusedTransfers& fused = waiting[groups[i]];
    fuse_into(fused, gradients[i].transfers);
    if (!ends_group[i]) continue;
    end_seconds = std::max(end_seconds, gradients[i].ready_seconds);
    for (const Transfer& transfer : fused) end_seconds += network.seconds(transfer);
    waiting.erase(groups[i]);
  }
  return std::max(0.0, end_seconds - backward_end_seconds);
}

std::vector<std::int64_t> bucket_groups(std::span<const GradientReduction> gradients,
                                        double bucket_bytes) {
  std::vector<std::int64_t> groups;
  groups.reserve(gradients.size());
  std::int64_t bucket = 1;
  double held_bytes = 0;
  for (const GradientReduction& gradient : gradients) {
    groups.push_back(bucket);
    held_bytes += gradient.bytes;
    if (held_bytes >= bucket_bytes) {
      ++bucket;
      held_bytes = 0;
    }
  }
  return groups;
}

}  // namespace shardwright
