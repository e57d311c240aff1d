#include "api/calibrate.h"

#include <fmt/format.h>

#include "api/unwritten_plan_error.h"
#include "base/printable.h"
#include "calibration/measure_cluster.h"
#include "io/json/json_printer.h"
#include "io/runs/nccl_log.h"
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

struct Calibration {
  Cluster cluster;
  std::string summary;
};

Cluster base_for_logs(const CalibrateRequest& request, const NcclLog& log) {
  std::optional<Cluster> base =
      request.base ? load_cluster(*request.base) : find_preset_of_device(log.device_name);
  if (!base) {
    throw InputError(fmt::format(
        "{}: there is no preset for the device '{}'; describe it in a cluster file, and give that "
        "with --cluster",
        request.nccl_logs.front().string(), log.device_name));
  }
  if (base->levels.size() != 2 || base->efficiency) {
    throw InputError(
        "the logs are fitted to nodes on one network, as NCCL uses them; give a --cluster "
        "with two levels and no efficiency");
  }
  // A test on a part of a host does not show that the host is smaller.
  if (log.most_devices_on_host > base->host_size()) {
    set_devices_per_host(log.most_devices_on_host, *base);
  }
  return *base;
}

std::string describe_links(const Cluster& base, const FittedLinks& fitted) {
  TextWriter out;
  out.line(printable(fmt::format("Fitted to {}, from the cluster {}.",
                                 plural(fitted.errors.count(), "measurement"), base.name)));
  for (std::size_t i = 0; i < base.levels.size(); ++i) {
    const Cluster::Level& level = fitted.cluster.levels[i];
    out.figure("Links: " + printable(level.name),
               fmt::format("{:.1f} GB/s", level.bytes_per_second * level.sustained_share / 1e9),
               fmt::format("sustained by each device, with {} of latency{}",
                           seconds_text(level.latency_seconds),
                           level == base.levels[i] ? "; not measured, so as in the base" : ""));
  }
  out.figure("Launching a collective", seconds_text(fitted.cluster.launch_seconds));
  out.figure("Median error", percent_text(fitted.errors.percentile(0.5)),
             fmt::format("cross-validated; the base has {}",
                         percent_text(fitted.base_errors.percentile(0.5))));
  return out.text();
}

Calibration calibrate_by_logs(const CalibrateRequest& request) {
  NcclLog all;
  for (const std::filesystem::path& path : request.nccl_logs) {
    expect_different(request.cluster, path, "a log");
    const NcclLog log = read_nccl_log(path);
    if (all.device_name.empty()) all.device_name = log.device_name;
    if (log.device_name != all.device_name) {
      throw InputError(fmt::format(
          "{}: its devices are '{}', but those before are '{}'; give the logs of one cluster",
          path.string(), log.device_name, all.device_name));
    }
    all.most_devices_on_host = std::max(all.most_devices_on_host, log.most_devices_on_host);
    all.measurements.insert(all.measurements.end(), log.measurements.begin(),
                            log.measurements.end());
  }
  if (all.measurements.size() < 2) {
    throw InputError(request.nccl_logs.front().string() +
                     ": it has only one size; run the test over many, as with -b 8K -e 4G -f 2");
  }
  const Cluster base = base_for_logs(request, all);
  const FittedLinks fitted = fit_links(base, all.measurements);
  return {fitted.cluster, describe_links(base, fitted)};
}

Calibration calibrate_by_ranks(const CalibrateRequest& request, const Communicator& ranks) {
  if (request.base) throw InputError("--cluster is the base for logs of nccl-tests; give some");
  if (ranks.size() == 1) {
    throw InputError(
        "links can be measured only between ranks; start one for each device, as in mpirun -n 4 "
        "shardwright calibrate, or give the output of nccl-tests");
  }
  const Cluster cluster = measure_cluster(ranks);
  return {cluster, describe(cluster, ranks.size())};
}

}  // namespace

std::string calibrate(const CalibrateRequest& request, const Communicator& ranks) {
  Calibration result;
  ranks.fail_together([&] {
    if (ranks.rank() > 0) return;
    expect_writable(request.cluster);
    if (!request.nccl_logs.empty()) result = calibrate_by_logs(request);
  });
  if (request.nccl_logs.empty()) result = calibrate_by_ranks(request, ranks);
  keeping_summary(result.summary, [&] {
    ranks.fail_together([&] {
      if (ranks.rank() == 0) write_cluster(result.cluster, request.cluster);
    });
  });
  return result.summary + "Wrote " + printable(request.cluster.string()) + ", for --cluster\n";
}

}  // namespace shardwright
