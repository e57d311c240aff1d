#include "io/export/layout_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/json/value_from.hpp>

#include "io/json/json_printer.h"
#include "launchers/framework_layouts.h"

namespace shardwright {
namespace {

namespace json = boost::json;

// Puts each weight on a line of its own.
std::string layouts_json(std::string_view format, const Sharding& sharding, const Mesh& mesh,
                         std::string_view key, const auto& layout_of) {
  json::array names;
  json::array sizes;
  for (const Mesh::Axis& axis : mesh.axes()) {
    names.emplace_back(axis.name);
    sizes.emplace_back(axis.size);
  }
  std::vector<std::string> lines;
  for (const PlacedTensor& weight : sharding.parameters) {
    lines.push_back(fmt::format("\n  {}: {}", json_text(json::string(weight.name)),
                                json_text(layout_of(weight))));
  }
  return fmt::format(
      "{{\"format\": \"{}\", \"mesh_shape\": {}, \"axis_names\": {},\n \"{}\": {{{}}}}}\n", format,
      json_text(sizes), json_text(names), key, fmt::join(lines, ","));
}

}  // namespace

std::string dtensor_json(const Sharding& sharding, const Mesh& mesh) {
  const auto placements = [&](const PlacedTensor& weight) {
    return json::value_from(dtensor_placements(weight, mesh));
  };
  return layouts_json("shardwright-dtensor/1", sharding, mesh, "placements", placements);
}

std::string jax_json(const Sharding& sharding, const Mesh& mesh) {
  const auto spec = [&](const PlacedTensor& weight) {
    json::array dimensions;
    for (const AxisNames& axes : partition_spec(weight, mesh)) {
      dimensions.push_back(axes.empty() ? json::value() : json::value_from(axes));
    }
    return dimensions;
  };
  return layouts_json("shardwright-jax/1", sharding, mesh, "partition_specs", spec);
}

}  // namespace shardwright
