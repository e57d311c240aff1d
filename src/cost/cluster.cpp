#include "cost/cluster.h"

#include <fmt/format.h>

#include <boost/algorithm/string/predicate.hpp>

#include "shardwright/error.h"

namespace shardwright {

Cluster cluster_named(std::string_view name) {
  if (!boost::algorithm::iequals(name, "h100")) {
    throw InputError(fmt::format("there is no cluster preset '{}'; use h100", name));
  }
  // The rates of an H100 SXM with NVLink and one 400 Gb/s network port for each device.
  // Latencies, efficiency and overlap are assumptions.
  return {.name = "h100",
          .memory_bytes = std::int64_t{80} << 30,
          .flops_per_second = 989e12,
          .memory_bytes_per_second = 3.35e12,
          .devices_per_node = 8,
          .within_node = {450e9, 2e-6},
          .between_nodes = {50e9, 5e-6},
          .launch_seconds = 5e-6,
          .efficiency = 0.75,
          .exposed_share = 0.25};
}

}  // namespace shardwright
