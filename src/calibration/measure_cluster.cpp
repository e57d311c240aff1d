#include "calibration/measure_cluster.h"

#include <hwy/aligned_allocator.h>
#include <unistd.h>

#include <cmath>

#include "base/clock.h"
#include "calibration/matrix_product.h"

namespace shardwright {
namespace {

// The slowest rank's seconds for one call of `work`, as the median of several batches. All ranks
// work at once, as they do in a step, and equally often.
double seconds_of(const Communicator& ranks, const std::function<void()>& work) {
  constexpr double kBatchSeconds = 0.1;
  const auto time_batch = [&](std::int64_t count) {
    ranks.any(false);  // So that all start together.
    const Clock::time_point start = Clock::now();
    for (std::int64_t i = 0; i < count; ++i) work();
    return std::ranges::max(ranks.all_gather(std::vector{seconds_since(start)}));
  };
  work();  // The first call maps pages and opens connections.
  std::int64_t count = 1;
  while (time_batch(count) < kBatchSeconds) count *= 2;
  std::array<double, 5> batches{};
  for (double& seconds : batches) seconds = time_batch(count);
  std::ranges::sort(batches);
  return batches[batches.size() / 2] / static_cast<double>(count);
}

double float_operations_per_second(const Communicator& ranks) {
  constexpr std::size_t kSize = kMatrixSide * kMatrixSide;
  const auto matrices = hwy::AllocateAligned<float>(3 * kSize);
  std::fill_n(matrices.get(), 3 * kSize, 1.0F);
  return 2.0 * kSize * kMatrixSide / seconds_of(ranks, [&] {
           multiply_matrices(matrices.get(), matrices.get() + kSize, matrices.get() + 2 * kSize);
         });
}

// Memory bandwidth: bytes read plus bytes written, on arrays that are too large for any cache.
double streamed_bytes_per_second(const Communicator& ranks) {
  constexpr std::size_t kSize = std::size_t{1} << 24;
  const std::vector<float> addend(kSize, 1);
  std::vector<float> sums(kSize);
  return 3.0 * kSize * sizeof(float) / seconds_of(ranks, [&] {
           std::ranges::transform(sums, addend, sums.begin(), std::plus{});
         });
}

Cluster::Level measure_level(const Communicator& ranks, CollectiveBenchmark& benchmark) {
  constexpr std::size_t kLargeBytes = std::size_t{16} << 20;
  const auto time = [&](std::size_t floats_each) {
    return TimedCollectives{static_cast<double>(floats_each * benchmark.size() * sizeof(float)),
                            seconds_of(ranks, [&] { benchmark.run_each_kind(floats_each); })};
  };
  const TimedCollectives small = time(1);
  return fit_level(benchmark.size(), small,
                   time(kLargeBytes / sizeof(float) / benchmark.size() + 2));
}

}  // namespace

Cluster::Level fit_level(int members, TimedCollectives small, TimedCollectives large) {
  // The four collectives pass over the buffer five times: an all-reduce does twice.
  constexpr double kPasses = 5;
  // The fit is clamped to the slowest link that a cluster file accepts.
  constexpr double kLeastRate = 1e6;
  constexpr double kLongestLatency = 0.5;
  const double sent = kPasses * (large.buffer_bytes - small.buffer_bytes) * (members - 1) / members;
  // Where ranks share cores, waiting for each other can outweigh the difference of the two times.
  const double rate = sent / std::max(large.seconds - small.seconds, large.seconds / 10);
  const double latency = small.seconds / (kPasses * std::ceil(std::log2(members)));
  return {"", Cluster::kAllDevices, std::max(rate, kLeastRate), std::min(latency, kLongestLatency)};
}

Cluster measure_cluster(const Communicator& ranks) {
  CollectiveBenchmark node(ranks, CollectiveBenchmark::Reach::machine);
  CollectiveBenchmark network(ranks, CollectiveBenchmark::Reach::across_machines);
  const std::int64_t share = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / node.size();
  Cluster cluster;
  cluster.name = "calibrated";
  // The rates are those that were reached, and a core does one thing at a time.
  cluster.efficiency = cluster.exposed_share = 1;
  cluster.memory_bytes = std::ranges::min(ranks.all_gather(std::vector{share}));
  cluster.flops_per_second =
      2 * float_operations_per_second(ranks);  // A cluster states its 16-bit rate.
  cluster.memory_bytes_per_second = streamed_bytes_per_second(ranks);
  if (node.size() > 1) cluster.levels.emplace_back(measure_level(ranks, node)).name = "node";
  if (network.size() == 1) return cluster;
  if (node.size() > 1) cluster.levels.back().devices = node.size();
  cluster.levels.emplace_back(measure_level(ranks, network)).name = "network";
  return cluster;
}

}  // namespace shardwright
