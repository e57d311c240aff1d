#include "io/launchers/launch_file.h"

#include <fmt/format.h>

#include <array>
#include <boost/algorithm/string.hpp>

#include "base/printable.h"
#include "io/launchers/each_file.h"

namespace shardwright {

LaunchFile launch_file(Launcher launcher, const Job& job, const GivenRecipe& recipe,
                       const std::filesystem::path& path, const Warn& warn) {
  constexpr std::array kWriters{megatron_file, torchtitan_file, deepspeed_file, maxtext_file};
  return kWriters.at(static_cast<std::size_t>(launcher))(job, recipe, path, warn);
}

Nodes nodes_of(const Job& job, const GivenRecipe& recipe) {
  const Cluster& cluster = job.deployment.cluster;
  const std::int64_t devices = recipe.device_count();
  const std::int64_t each =
      std::min(cluster.devices_per_host.value_or(cluster.devices_per_node()), devices);
  const std::int64_t count = (devices + each - 1) / each;
  return {count, each, devices - (count - 1) * each};
}

std::string shell_word(std::string_view text) {
  const bool is_plain = boost::all(text, boost::is_alnum() || boost::is_any_of("+,-./:=_"));
  if (is_plain && !text.empty()) return std::string(text);
  return fmt::format("'{}'", boost::replace_all_copy(printable(text), "'", R"('\'')"));
}

std::string path_word(const std::filesystem::path& path) {
  return shell_word((path.string().starts_with('-') ? "." / path : path).string());
}

std::string torchrun_command(const Nodes& nodes) {
  if (nodes.count == 1) return fmt::format("torchrun --nproc-per-node {}", nodes.devices_of_each);
  return fmt::format(
      R"(torchrun --nnodes {} --nproc-per-node {} --node-rank "$NODE_RANK" --master-addr "$MASTER_ADDR")",
      nodes.count, nodes.devices_of_each);
}

bool keeps_fp32_gradients(const Job& job) {
  return job.deployment.training.gradient_bytes(kBfloat16.bytes) == kFloat32.bytes;
}

}  // namespace shardwright
