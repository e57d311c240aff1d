#include "api/calibrate.h"

#include <fmt/format.h>

#include "api/unwritten_plan_error.h"
#include "base/printable.h"
#include "calibration/measure_cluster.h"
#include "io/json/json_printer.h"
#include "io/settings/cluster_file.h"
#include "io/stream/output_file.h"
#include "plan/text/text.h"

namespace shardwright {
namespace {

std::string describe(const Cluster& cluster, int ranks) {
  const auto rate_text = [](double bytes) { return fmt::format("{:.2f} GB/s", bytes / 1e9); };
  TextWriter out;
  out.line(fmt::format("Each of {} stands for a device, with one thread. All ran at once.",
                       plural(ranks, "rank")));
  out.figure("Arithmetic", fmt::format("{:.1f} GFLOP/s", cluster.flops_per_second / 2e9),
             "on 32-bit elements");
  out.figure("Memory", bytes_text(static_cast<double>(cluster.memory_bytes)),
             "at " + rate_text(cluster.memory_bytes_per_second));
  for (const Cluster::Level& level : cluster.levels) {
    out.figure("Links: " + level.name, rate_text(level.bytes_per_second),
               seconds_text(level.latency_seconds) + " of latency");
  }
  return out.text();
}

void write_cluster(const Cluster& cluster, const std::filesystem::path& path) {
  write_file(path, [&](std::ostream& out) { out << json_text(cluster_object(cluster)) << '\n'; });
}

}  // namespace

std::string calibrate(const CalibrateRequest& request, const Communicator& ranks) {
  ranks.fail_together([&] {
    if (ranks.size() == 1) {
      throw InputError(
          "links can be measured only between ranks; start one for each device, as in mpirun -n 4 "
          "shardwright calibrate");
    }
    if (ranks.rank() == 0) expect_writable(request.cluster);
  });
  const Cluster cluster = measure_cluster(ranks);
  const std::string summary = describe(cluster, ranks.size());
  keeping_summary(summary, [&] {
    ranks.fail_together([&] {
      if (ranks.rank() == 0) write_cluster(cluster, request.cluster);
    });
  });
  return summary + "Wrote " + printable(request.cluster.string()) + ", for --cluster\n";
}

}  // namespace shardwright
