#include "hardware/network.h"

#include <algorithm>
#include <numeric>

#include "hardware/collectives.h"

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

// The units that each group spans, if the units' size nests with the strides of all axes. Then all
// groups lie alike.
std::optional<std::int64_t> units_spanned_if_aligned(const Mesh& mesh, AxisSet axes,
                                                     std::int64_t devices_per_unit) {
  std::int64_t units = 1;
  std::int64_t stride = 1;
  for (std::size_t axis = mesh.axis_count(); axis-- > 0;) {
    const std::int64_t end = stride * mesh.axes()[axis].size;
    if (end % devices_per_unit != 0 && devices_per_unit % end != 0) return std::nullopt;
    if (contains(axes, axis) && end > devices_per_unit) {
      units *= end / std::max(stride, devices_per_unit);
    }
    stride = end;
  }
  return units;
}

}  // namespace

Network::Network(Mesh mesh, Cluster cluster, std::int64_t stages)
    : mesh_(std::move(mesh)),
      cluster_(std::move(cluster)),
      stages_(stages),
      units_spanned_(only(mesh_.axis_count())) {}

// A job that does not fill its nodes evenly leaves a few devices of each idle, if that lines it up.
// So 256 devices take 64 in each of four racks of 72.
std::int64_t Network::devices_used_in_unit(std::size_t level) const {
  const std::int64_t size = cluster_.levels[level].devices;
  const std::int64_t job = mesh_.device_count() * stages_;
  if (cluster_.efficiency || cluster_.levels.size() != 2 || job <= size) return size;
  for (std::int64_t used = size; 8 * used > 7 * size; --used) {
    if (job % used == 0) return used;
  }
  return size;
}

// Groups that do not line up with the units span different numbers of them. All wait for the
// slowest.
double Network::most_units_spanned(AxisSet axes, std::int64_t devices_per_unit) const {
  if (mesh_.device_count() * stages_ <= devices_per_unit) return 1;
  if (const auto units = units_spanned_if_aligned(mesh_, axes, devices_per_unit)) {
    return static_cast<double>(*units);
  }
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
    for (std::size_t level = 0; level < cluster_.levels.size(); ++level) {
      units.push_back(most_units_spanned(axes, devices_used_in_unit(level)));
    }
    return units;
  });
}

double Network::seconds(const Transfer& transfer, double bucket_bytes) const {
  if (transfer.collective == Collective::local) return 0;
  const CollectiveGroup group{static_cast<double>(mesh_.size_of(transfer.axes)),
                              units_spanned_by_level(transfer.axes)};
  const double bytes = std::max(transfer.bytes, bucket_bytes);
  const double share = transfer.bytes < bucket_bytes ? transfer.bytes / bucket_bytes : 1;
  return share * collective_seconds(transfer.collective, bytes, group, cluster_);
}

double Network::least_gather_seconds(AxisSet axes, double bytes) const {
  return shardwright::least_gather_seconds(
      bytes, {static_cast<double>(mesh_.size_of(axes)), units_spanned_by_level(axes)}, cluster_);
}

double Network::bytes_sent(const Transfer& transfer) const {
  const auto members = static_cast<double>(mesh_.size_of(transfer.axes));
  return passes_of(transfer.collective) * transfer.bytes * (members - 1) / members;
}

std::size_t Network::level_between(std::int64_t one_stage, std::int64_t other_stage) const {
  const std::int64_t first = std::min(one_stage, other_stage) * mesh_.device_count();
  const std::int64_t last = (std::max(one_stage, other_stage) + 1) * mesh_.device_count() - 1;
  std::size_t level = 0;
  while (level + 1 < cluster_.levels.size() &&
         first / devices_used_in_unit(level) != last / devices_used_in_unit(level)) {
    ++level;
  }
  return level;
}

double Network::send_seconds(double bytes, std::int64_t from_stage, std::int64_t to_stage) const {
  if (from_stage == to_stage) return 0;
  return shardwright::send_seconds(bytes, level_between(from_stage, to_stage), cluster_);
}

// Each member is taken to be alone in its unit, on all levels within the one that joins them all.
double Network::all_reduce_seconds(double bytes, std::span<const std::uint32_t> stages) const {
  const auto [first, last] = std::ranges::minmax(stages);
  const auto members = static_cast<double>(stages.size());
  std::vector<double> units(level_between(first, last), members);
  units.resize(cluster_.levels.size(), 1);
  return collective_seconds(Collective::all_reduce, bytes, {members, units}, cluster_);
}

}  // namespace shardwright
