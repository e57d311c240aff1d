#include "io/export/layout_files.h"

#include <fmt/ranges.h>

#include "io/json/json_text.h"
#include "launchers/framework_layouts.h"

namespace shardwright {
namespace {

// With a weight on each line.
std::string layouts_json(std::string_view format, const Sharding& sharding, const Mesh& mesh,
                         std::string_view key, const auto& text_of) {
  std::vector<std::string> names;
  std::vector<std::int64_t> sizes;
  for (const Mesh::Axis& axis : mesh.axes()) {
    names.push_back(axis.name);
    sizes.push_back(axis.size);
  }
  std::vector<std::string> lines;
  for (const PlacedTensor& weight : sharding.parameters) {
    lines.push_back(fmt::format("\n  {}: {}", to_json(weight.name), text_of(weight)));
  }
  return fmt::format("{{\"format\": {}, \"mesh_shape\": {}, \"axis_names\": {},\n {}: {{{}}}}}\n",
                     to_json(format), to_json(sizes), to_json(names), to_json(key),
                     fmt::join(lines, ","));
}

}  // namespace

std::string dtensor_json(const Sharding& sharding, const Mesh& mesh) {
  return layouts_json(
      "shardwright-dtensor/1", sharding, mesh, "placements",
      [&](const PlacedTensor& weight) { return to_json(dtensor_placements(weight, mesh)); });
}

std::string jax_json(const Sharding& sharding, const Mesh& mesh) {
  return layouts_json("shardwright-jax/1", sharding, mesh, "partition_specs",
                      [&](const PlacedTensor& weight) {
                        std::vector<std::string> entries;
                        for (const AxisNames& axes : partition_spec(weight, mesh))
                          entries.push_back(axes.empty() ? "null" : to_json(axes));
                        return fmt::format("[{}]", fmt::join(entries, ", "));
                      });
}

}  // namespace shardwright
