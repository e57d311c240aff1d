#include "hardware/network.h"

#include <cmath>
#include <numeric>

namespace shardwright {
namespace {

// The offsets, in rising order, from a device to the devices that differ from it only along `axes`.
std::vector<std::int64_t> member_offsets(const Mesh& mesh, AxisSet axes) {
  std::vector<std::int64_t> offsets{0};
  std::int64_t stride = 1;
  for (std::size_t axis = mesh.axis_count(); axis-- > 0; stride *= mesh.axes()[axis].size) {
    if (!contains(axes, axis)) continue;
    const std::size_t count = offsets.size();
    for (std::int64_t step = 1; step < mesh.axes()[axis].size; ++step) {
      for (std::size_t i = 0; i < count; ++i) offsets.push_back(offsets[i] + step * stride);
    }
  }
  return offsets;
}

// An all-reduce is a reduce-scatter and an all-gather.
double passes_of(Collective collective) {
  if (collective == Collective::local) return 0;
  return collective == Collective::all_reduce ? 2 : 1;
}

}  // namespace

Network::Network(Mesh mesh, Cluster cluster, std::int64_t stages)
    : mesh_(std::move(mesh)),
      cluster_(std::move(cluster)),
      stages_(stages),
      units_spanned_(only(mesh_.axis_count())) {}

// Groups that do not line up with the units span different numbers of them. All wait for the
// slowest.
double Network::most_units_spanned(AxisSet axes, std::int64_t devices_per_unit) const {
  const std::vector<std::int64_t> members = member_offsets(mesh_, axes);
  std::vector<std::int64_t> firsts = member_offsets(mesh_, ~axes);
  // After this many stages, the next lies on the units as the first does.
  const std::int64_t period = devices_per_unit / std::gcd(devices_per_unit, mesh_.device_count());
  const std::size_t groups = firsts.size();
  for (std::size_t i = groups; i < groups * std::min(stages_, period); ++i) {
    firsts.push_back(firsts[i - groups] + mesh_.device_count());
  }
  std::int64_t most = 1;
  for (const std::int64_t first : firsts) {
    std::int64_t units = 0;
    std::int64_t last_unit = -1;
    for (const std::int64_t offset : members) {
      const std::int64_t unit = (first + offset) / devices_per_unit;
      if (unit != last_unit) ++units;
      last_unit = unit;
    }
    most = std::max(most, units);
  }
  return static_cast<double>(most);
}

const std::vector<double>& Network::units_spanned_by_level(AxisSet axes) const {
  return units_spanned_[axes].get([&] {
    std::vector<double> units;
    units.reserve(cluster_.levels.size());
    for (const Cluster::Level& level : cluster_.levels) {
      units.push_back(most_units_spanned(axes, level.devices));
    }
    return units;
  });
}

double Network::seconds(const Transfer& transfer) const {
  if (transfer.collective == Collective::local) return 0;
  const auto members = static_cast<double>(mesh_.size_of(transfer.axes));
  const std::vector<double>& units = units_spanned_by_level(transfer.axes);
  // In an all-to-all every byte has one destination, so neighbours cannot share the far traffic.
  const bool is_personal = transfer.collective == Collective::all_to_all;
  double pass_seconds = 0;
  for (std::size_t i = 0; i < units.size(); ++i) {
    const Cluster::Level& level = cluster_.levels[i];
    const double inner_units = i == 0 ? members : units[i - 1];
    const double parties = inner_units / units[i];
    const double share_sent = (parties - 1) / (is_personal ? inner_units : members / units[i]);
    pass_seconds += level.latency_seconds * std::ceil(std::log2(parties)) +
                    transfer.bytes * share_sent / (level.bytes_per_second * cluster_.efficiency);
  }
  return cluster_.launch_seconds + passes_of(transfer.collective) * pass_seconds;
}

double Network::bytes_sent(const Transfer& transfer) const {
  const auto members = static_cast<double>(mesh_.size_of(transfer.axes));
  return passes_of(transfer.collective) * transfer.bytes * (members - 1) / members;
}

const Cluster::Level& Network::level_between(std::int64_t one_stage,
                                             std::int64_t other_stage) const {
  const std::int64_t first = std::min(one_stage, other_stage) * mesh_.device_count();
  const std::int64_t last = (std::max(one_stage, other_stage) + 1) * mesh_.device_count() - 1;
  return *std::find_if(
      cluster_.levels.begin(), cluster_.levels.end() - 1,
      [&](const Cluster::Level& level) { return first / level.devices == last / level.devices; });
}

double Network::send_seconds(double bytes, std::int64_t from_stage, std::int64_t to_stage) const {
  if (from_stage == to_stage) return 0;
  const Cluster::Level& level = level_between(from_stage, to_stage);
  return cluster_.launch_seconds + level.latency_seconds +
         bytes / (level.bytes_per_second * cluster_.efficiency);
}

double Network::all_reduce_seconds(double bytes, std::span<const std::uint32_t> stages) const {
  const auto [first, last] = std::ranges::minmax(stages);
  const Cluster::Level& level = level_between(first, last);
  const auto members = static_cast<double>(stages.size());
  const double pass_seconds =
      level.latency_seconds * std::ceil(std::log2(members)) +
      bytes * (members - 1) / members / (level.bytes_per_second * cluster_.efficiency);
  return cluster_.launch_seconds + passes_of(Collective::all_reduce) * pass_seconds;
}

}  // namespace shardwright
