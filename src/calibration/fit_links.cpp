#include "calibration/fit_links.h"

#include <algorithm>
#include <cmath>

#include "calibration/least_squares.h"
#include "hardware/collectives.h"

namespace shardwright {
namespace {

// The unknowns are the logarithms of factors on the base's numbers.
Cluster scaled(Cluster cluster, std::span<const double> logarithms) {
  cluster.launch_seconds *= std::exp(logarithms[0]);
  for (std::size_t i = 0; i < 2; ++i) {
    cluster.levels[i].bytes_per_second *= std::exp(logarithms[1 + 2 * i]);
    cluster.levels[i].latency_seconds *= std::exp(logarithms[2 + 2 * i]);
  }
  return cluster;
}

Cluster fit_cluster_to(const Cluster& base, std::span<const TimedCollective> measurements) {
  constexpr double kUsualError = 0.05;
  constexpr Unknown kFactor{.least = -6, .most = 6, .spread = 2};
  const std::vector<Unknown> unknowns(5, kFactor);
  const auto residuals_at = [&](std::span<const double> logarithms) {
    const Cluster cluster = scaled(base, logarithms);
    std::vector<double> residuals;
    for (const TimedCollective& timed : measurements) {
      const double error = std::log(predicted_seconds(timed, cluster) / timed.seconds);
      residuals.push_back(robust_residual(error, kUsualError));
    }
    return residuals;
  };
  return scaled(base, least_squares(unknowns, std::vector<double>(unknowns.size()), residuals_at));
}

}  // namespace

double predicted_seconds(const TimedCollective& timed, const Cluster& cluster) {
  const std::int64_t hosts_of_node = cluster.devices_per_node() / cluster.host_size();
  const std::int64_t nodes = (timed.hosts - 1) / std::max<std::int64_t>(hosts_of_node, 1) + 1;
  if (!timed.collective) return send_seconds(timed.bytes, nodes > 1 ? 1 : 0, cluster);
  const std::array units{static_cast<double>(nodes), 1.0};
  return collective_seconds(*timed.collective, timed.bytes,
                            {static_cast<double>(timed.devices), units}, cluster);
}

FittedLinks fit_links(const Cluster& base, std::span<const TimedCollective> measurements) {
  FittedLinks result{fit_cluster_to(base, measurements), {}, {}};
  std::array<std::vector<TimedCollective>, 2> halves;
  for (std::size_t i = 0; i < measurements.size(); ++i) halves[i % 2].push_back(measurements[i]);
  for (std::size_t half = 0; half < halves.size(); ++half) {
    const Cluster cluster = fit_cluster_to(base, halves[1 - half]);
    for (const TimedCollective& timed : halves[half]) {
      result.errors.add(predicted_seconds(timed, cluster), timed.seconds);
      result.base_errors.add(predicted_seconds(timed, base), timed.seconds);
    }
  }
  return result;
}

}  // namespace shardwright
