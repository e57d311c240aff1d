#include "hardware/cluster.h"

#include <fmt/format.h>

#include <array>

#include "shardwright/error.h"

namespace shardwright {
namespace {

void expect_network(const Cluster& cluster) {
  if (cluster.levels.size() == 2) return;
  throw InputError(
      fmt::format("the cluster '{}' is not just nodes on one network, since it has {} levels of "
                  "links; write the sizes and rates of its levels in its file",
                  cluster.name, cluster.levels.size()));
}

}  // namespace

double Cluster::flops_per_second_in(NumberFormat format) const {
  const auto stated = other_flops_per_second.find(format);
  if (stated != other_flops_per_second.end()) return stated->second;
  constexpr std::array kTimesTheRateOfHalves{2.0, 1.0, 0.5, 0.5, 0.25};
  return flops_per_second * kTimesTheRateOfHalves[static_cast<std::size_t>(format)];
}

// A host with fewer devices keeps each one's port. Where NVLink joins several hosts, it still does.
void set_devices_per_host(std::int64_t devices, Cluster& cluster) {
  if (devices == cluster.host_size()) return;
  expect_network(cluster);
  if (cluster.devices_per_host) {
    cluster.devices_per_host = devices;
  } else {
    cluster.levels.front().devices = devices;
  }
}

void set_host_network_rate(double bits_per_second, Cluster& cluster) {
  expect_network(cluster);
  const std::int64_t devices = cluster.host_size();
  cluster.levels.back().bytes_per_second = bits_per_second / 8 / static_cast<double>(devices);
}

}  // namespace shardwright
