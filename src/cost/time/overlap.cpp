#include "cost/time/overlap.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

namespace shardwright {
namespace {

void fuse_into(std::vector<Transfer>& fused, std::span<const Transfer> transfers) {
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

}  // namespace

double exposed_seconds(std::span<const GradientReduction> gradients,
                       std::span<const std::int64_t> groups, double backward_end_seconds,
                       const Network& network) {
  std::unordered_map<std::int64_t, std::size_t> last_gradient;
  for (std::size_t i = 0; i < gradients.size(); ++i) last_gradient[groups[i]] = i;

  std::unordered_map<std::int64_t, std::vector<Transfer>> waiting;
  double end_seconds = std::numeric_limits<double>::lowest();
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    std::vector<Transfer>& fused = waiting[groups[i]];
    fuse_into(fused, gradients[i].transfers);
    if (groups[i] != 0 && last_gradient[groups[i]] != i) continue;
    end_seconds = std::max(end_seconds, gradients[i].ready_seconds);
    for (const Transfer& transfer : fused) end_seconds += network.seconds(transfer);
    waiting.erase(groups[i]);
  }
  return std::max(0.0, end_seconds - backward_end_seconds);
}

std::vector<std::int64_t> bucket_groups(std::span<const GradientReduction> gradients,
                                        double bucket_bytes) {
  std::vector<std::int64_t> groups;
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
