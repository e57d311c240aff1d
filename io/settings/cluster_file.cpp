#include "io/settings/cluster_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "io/json/json_printer.h"
#include "io/settings/settings_file.h"

namespace shardwright {
namespace {

constexpr std::size_t kMostLevels = 8;
constexpr double kUsualLaunchSeconds = 5e-6;
constexpr std::int64_t kLeastMemoryBytes = 1024;
constexpr std::int64_t kMostMemoryBytes = std::int64_t{1} << 50;
constexpr std::int64_t kMostDevicesOfALevel = 1 << 20;

// Each range is wide enough for any hardware, and narrow enough to catch a number that was given in
// GB/s, microseconds or percent.
struct Range {
  double least;
  double most;
  std::string_view expected;
};
constexpr Range kFlopRate{1e6, 1e30, "operations per second from 1e6 to 1e30, such as 989e12"};
constexpr Range kByteRate{1e6, 1e30, "bytes per second from 1e6 to 1e30, such as 50e9"};
constexpr Range kDelay{0, 0.5, "seconds from 0 to 0.5, such as 5e-6"};
constexpr Range kEfficiency{0.001, 1, "a share from 0.001 to 1, such as 0.75"};
constexpr Range kShare{0, 1, "a share from 0 to 1, such as 0.25"};

constexpr std::array<std::pair<std::string_view, NumberFormat>, 4> kOtherRates{
    {{"fp8_flops_per_second", NumberFormat::fp8},
     {"tf32_flops_per_second", NumberFormat::tf32},
     {"fp32_flops_per_second", NumberFormat::fp32},
     {"fp64_flops_per_second", NumberFormat::fp64}}};

// A field may be left out only where there is a value to inherit.
std::optional<JsonField> field_of(const JsonField& object, std::string_view key, bool is_optional) {
  return is_optional ? object.find(key) : object[key];
}

void read_number(const std::optional<JsonField>& field, const Range& range, double& number) {
  if (!field) return;
  if (!field->value().is_number()) field->reject(range.expected);
  number = field->number();
  if (number < range.least || number > range.most) field->reject(range.expected);
}

void read_number(const std::optional<JsonField>& field, const Range& range,
                 std::optional<double>& number) {
  if (field) read_number(field, range, number.emplace());
}

std::int64_t read_device_count(const JsonField& field) {
  if (field.positive_integer() > kMostDevicesOfALevel) {
    field.reject(fmt::format("at most {}", kMostDevicesOfALevel));
  }
  return field.integer();
}

std::int64_t read_memory_bytes(const JsonField& field) {
  if (!field.value().is_number() || field.number() < kLeastMemoryBytes ||
      field.number() > kMostMemoryBytes) {
    field.reject(fmt::format("bytes from {} to {}, such as 85899345920 for 80 GiB",
                             kLeastMemoryBytes, kMostMemoryBytes));
  }
  return field.integer();
}

// What the level leaves out comes from the base's level of the same name.
Cluster::Level read_level(const JsonField& object, const std::vector<Cluster::Level>& base) {
  constexpr std::array<std::string_view, 6> kKeys{"name",
                                                  "devices",
                                                  "bytes_per_second",
                                                  "latency_seconds",
                                                  "sustained_share",
                                                  "reduces_in_switch"};
  expect_only_keys(object, "cluster", kKeys);
  Cluster::Level level;
  if (const auto name = object.find("name")) level.name = read_label(*name);
  const auto namesake = std::ranges::find(base, level.name, &Cluster::Level::name);
  const bool inherits = namesake != base.end();
  if (inherits) level = *namesake;
  if (const auto devices = object.find("devices")) level.devices = read_device_count(*devices);
  if (const auto flag = object.find("reduces_in_switch")) level.reduces_in_switch = flag->flag();
  read_number(object.find("sustained_share"), kEfficiency, level.sustained_share);
  read_number(field_of(object, "bytes_per_second", inherits), kByteRate, level.bytes_per_second);
  read_number(field_of(object, "latency_seconds", inherits), kDelay, level.latency_seconds);
  return level;
}

void expect_nested(const JsonField& object, std::int64_t devices, std::int64_t inner_devices,
                   bool is_last) {
  const auto refuse = [&](const std::string& cause) {
    throw InputError(fmt::format("{} {}", object.path(), cause));
  };
  if (is_last == (devices != Cluster::kAllDevices)) {
    refuse(is_last ? fmt::format("joins {} devices, but the last level must join all; leave out "
                                 "\"devices\", or add a level after it",
                                 devices)
                   : "joins all devices, but is not the last level; add \"devices\" to it");
  }
  if (!is_last && inner_devices > 0 && (devices == inner_devices || devices % inner_devices != 0)) {
    refuse(fmt::format("joins {} devices; give a larger multiple of the {} of the level before it",
                       devices, inner_devices));
  }
}

std::vector<Cluster::Level> read_levels(const JsonField& list,
                                        const std::vector<Cluster::Level>& base) {
  const std::vector<JsonField> objects = list.elements();
  if (objects.empty() || objects.size() > kMostLevels) {
    list.reject(fmt::format("a list of 1 to {} levels", kMostLevels));
  }
  std::vector<Cluster::Level> levels;
  for (const JsonField& object : objects) {
    const std::int64_t inner_devices = levels.empty() ? 0 : levels.back().devices;
    levels.push_back(read_level(object, base));
    expect_nested(object, levels.back().devices, inner_devices, levels.size() == objects.size());
  }
  return levels;
}

// Without a base, the assumptions that all presets share still hold.
Cluster starting_point(const std::optional<JsonField>& base, int version) {
  if (base) {
    const std::optional<Cluster> preset = find_cluster_preset(base->text(), version);
    if (!preset) base->reject("one of " + cluster_preset_names(version));
    return *preset;
  }
  const Cluster preset = cluster_named("h100", version);
  Cluster cluster;
  cluster.name = "custom";
  cluster.launch_seconds = kUsualLaunchSeconds;
  cluster.efficiency = preset.efficiency;
  cluster.exposed_share = preset.exposed_share;
  return cluster;
}

// The base's rates in other formats keep their ratios to the 16-bit rate.
void read_arithmetic(const JsonField& document, bool has_base, Cluster& cluster) {
  const double base_rate = cluster.flops_per_second;
  read_number(field_of(document, "flops_per_second", has_base), kFlopRate,
              cluster.flops_per_second);
  for (auto& entry : cluster.other_flops_per_second) {
    entry.second = std::clamp(entry.second * (cluster.flops_per_second / base_rate),
                              kFlopRate.least, kFlopRate.most);
  }
  for (const auto& [key, format] : kOtherRates) {
    const std::optional<JsonField> field = document.find(key);
    if (field) read_number(field, kFlopRate, cluster.other_flops_per_second[format]);
  }
  read_number(document.find("sustained_share"), kEfficiency, cluster.sustained_share);
  read_number(document.find("ampere_share"), kEfficiency, cluster.ampere_share);
}

boost::json::object level_object(const Cluster::Level& level) {
  boost::json::object object;
  if (!level.name.empty()) object["name"] = level.name;
  if (level.devices != Cluster::kAllDevices) object["devices"] = level.devices;
  object["bytes_per_second"] = level.bytes_per_second;
  object["latency_seconds"] = level.latency_seconds;
  if (level.sustained_share != Cluster::kUsualShare)
    object["sustained_share"] = level.sustained_share;
  if (level.reduces_in_switch) object["reduces_in_switch"] = true;
  return object;
}

}  // namespace

Cluster read_cluster(const JsonField& document, int version) {
  constexpr std::array<std::string_view, 17> kKeys{"format",
                                                   "base",
                                                   "name",
                                                   "memory_bytes",
                                                   "flops_per_second",
                                                   "fp8_flops_per_second",
                                                   "tf32_flops_per_second",
                                                   "fp32_flops_per_second",
                                                   "fp64_flops_per_second",
                                                   "sustained_share",
                                                   "ampere_share",
                                                   "memory_bytes_per_second",
                                                   "levels",
                                                   "devices_per_host",
                                                   "launch_seconds",
                                                   "efficiency",
                                                   "exposed_share"};
  expect_format(document, kClusterFormat);
  expect_only_keys(document, "cluster", kKeys);
  const std::optional<JsonField> base = document.find("base");
  const auto hardware = [&](auto key) { return field_of(document, key, base.has_value()); };
  Cluster cluster = starting_point(base, version);
  if (const auto name = document.find("name")) cluster.name = read_label(*name);
  if (const auto bytes = hardware("memory_bytes")) cluster.memory_bytes = read_memory_bytes(*bytes);
  read_arithmetic(document, base.has_value(), cluster);
  read_number(hardware("memory_bytes_per_second"), kByteRate, cluster.memory_bytes_per_second);
  if (const auto levels = hardware("levels")) cluster.levels = read_levels(*levels, cluster.levels);
  if (const auto count = document.find("devices_per_host"))
    cluster.devices_per_host = read_device_count(*count);
  read_number(document.find("launch_seconds"), kDelay, cluster.launch_seconds);
  read_number(document.find("efficiency"), kEfficiency, cluster.efficiency);
  read_number(document.find("exposed_share"), kShare, cluster.exposed_share);
  return cluster;
}

boost::json::object cluster_object(const Cluster& cluster) {
  boost::json::array levels;
  for (const Cluster::Level& level : cluster.levels) levels.push_back(level_object(level));
  boost::json::object object;
  object["format"] = kClusterFormat;
  object["name"] = cluster.name;
  object["memory_bytes"] = cluster.memory_bytes;
  object["flops_per_second"] = cluster.flops_per_second;
  for (const auto& [key, format] : kOtherRates) {
    if (cluster.other_flops_per_second.contains(format))
      object[key] = cluster.flops_per_second_in(format);
  }
  if (cluster.sustained_share != Cluster::kUsualShare)
    object["sustained_share"] = cluster.sustained_share;
  if (cluster.ampere_share != 1) object["ampere_share"] = cluster.ampere_share;
  object["memory_bytes_per_second"] = cluster.memory_bytes_per_second;
  object["levels"] = levels;
  object["launch_seconds"] = cluster.launch_seconds;
  if (cluster.devices_per_host) object["devices_per_host"] = *cluster.devices_per_host;
  if (cluster.efficiency) object["efficiency"] = *cluster.efficiency;
  if (cluster.exposed_share) object["exposed_share"] = *cluster.exposed_share;
  return object;
}

bool names_cluster_file(const std::string& option) {
  return !find_cluster_preset(option) && !option.starts_with('{');
}

Cluster load_cluster(const std::string& option, const Communicator& ranks, int version) {
  if (const std::optional<Cluster> preset = find_cluster_preset(option, version)) return *preset;
  const boost::json::value document =
      load_settings(option, "cluster", cluster_preset_names(version), ranks);
  return naming_file(settings_name(option, "cluster"),
                     [&] { return read_cluster(JsonField(document), version); });
}

std::string cluster_option(const Cluster& cluster, int version) {
  const bool is_preset = find_cluster_preset(cluster.name, version) == cluster;
  return is_preset ? cluster.name : json_text(cluster_object(cluster));
}

}  // namespace shardwright
