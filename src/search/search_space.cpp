#include "search/search_space.h"

namespace shardwright {
namespace {

std::vector<Degree> degrees_within(const DensePart& part) {
  std::vector<Degree> degrees(part.node_count());
  for (NodeId node = 0; node < part.node_count(); ++node) {
    degrees[node] = {static_cast<std::uint32_t>(part.arcs_to_earlier(node).size()),
                     static_cast<std::uint32_t>(part.arcs_to_later(node).size())};
  }
  return degrees;
}

// Collective. Adds to each separator's degree the edges that it has in all regions, and copies the
// total to the regions' boundaries. Interiors come first in a sweep, so those edges are "earlier".
void add_up_separators(const Regions& regions, std::vector<std::vector<Degree>>& degrees) {
  const auto boundaries = regions.gather([&](std::size_t index) {
    return std::vector(degrees[index].begin() + regions.parts()[index].interior_count(),
                       degrees[index].end());
  });
  for (RegionId region = 0; region < boundaries.size(); ++region) {
    for (std::size_t i = 0; i < boundaries[region].size(); ++i) {
      degrees.back()[regions.boundary_of(region)[i]].earlier += boundaries[region][i].earlier;
    }
  }
  regions.for_each_owned([&](std::size_t index) { regions.copy_boundary(index, degrees); });
}

}  // namespace

SearchSpace::SearchSpace(const Regions& all_regions, const Profile& memory_headroom, Deadline end)
    : regions(all_regions), headroom(memory_headroom), deadline(end) {
  std::vector<std::optional<DensePart>> built(regions.parts().size());
  regions.for_each_part(
      [&](std::size_t index) { built[index].emplace(regions.parts()[index].problem); });
  for (std::optional<DensePart>& part : built) {
    degrees.push_back(degrees_within(parts.emplace_back(std::move(*part))));
  }
  add_up_separators(regions, degrees);
}

}  // namespace shardwright
