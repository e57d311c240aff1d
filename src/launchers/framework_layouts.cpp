#include "launchers/framework_layouts.h"

#include <fmt/format.h>

#include "plan/entries.h"

namespace shardwright {
namespace {

[[noreturn]] void refuse(const PlacedTensor& tensor, std::string_view cause) {
  throw InputError(fmt::format("'{}' {} is laid out as {}, {}; solve again with --portable",
                               tensor.name, to_string(tensor.view.value_or(tensor.shape)),
                               layout_text(tensor.layout), cause));
}

// Returns the numbers of the axes that split each dimension of the view, or else of the shape.
std::vector<std::vector<std::size_t>> numbered_axes(const PlacedTensor& tensor, const Mesh& mesh) {
  const Shape& sizes = tensor.view ? *tensor.view : tensor.shape;
  if (sizes.size() != tensor.layout.size() || element_count(sizes) != element_count(tensor.shape)) {
    refuse(tensor, "which does not suit its shape");
  }
  std::vector<std::vector<std::size_t>> dimensions;
  AxisSet taken = 0;
  for (const AxisNames& names : tensor.layout) {
    std::vector<std::size_t>& axes = dimensions.emplace_back();
    for (const std::string& name : names) {
      const std::size_t axis =
          std::ranges::find(mesh.axes(), name, &Mesh::Axis::name) - mesh.axes().begin();
      if (axis == mesh.axis_count() || contains(taken, axis))
        refuse(tensor, "which does not suit the mesh");
      taken |= only(axis);
      axes.push_back(axis);
    }
  }
  return dimensions;
}

void expect_contiguous(const PlacedTensor& tensor) {
  if (tensor.view)
    refuse(tensor,
           fmt::format("which is not one contiguous cut of its shape {}", to_string(tensor.shape)));
}

// Returns the pieces of each dimension.
Shape expect_even(const PlacedTensor& tensor, const Mesh& mesh) {
  Shape pieces;
  for (const std::vector<std::size_t>& axes : numbered_axes(tensor, mesh)) {
    std::int64_t count = 1;
    for (const std::size_t axis : axes) count *= mesh.axes()[axis].size;
    if (tensor.view.value_or(tensor.shape)[pieces.size()] % count != 0)
      refuse(tensor, "which cuts it unevenly");
    pieces.push_back(count);
  }
  return pieces;
}

std::map<std::size_t, std::vector<ShardListing::Cut>> cuts_of(const PlacedTensor& tensor,
                                                              const Shape& pieces) {
  const Shape& parts = tensor.view ? *tensor.view : tensor.shape;
  std::map<std::size_t, std::vector<ShardListing::Cut>> all;
  std::size_t part = 0;
  for (std::size_t dimension = 0; dimension < tensor.shape.size(); ++dimension) {
    std::vector<ShardListing::Cut> cuts;
    bool is_split = false;
    for (std::int64_t covered = 1;
         part < parts.size() && (cuts.empty() || covered < tensor.shape[dimension]); ++part) {
      cuts.push_back({parts[part], pieces[part]});
      covered *= parts[part];
      is_split = is_split || pieces[part] > 1;
    }
    if (is_split) all[dimension] = std::move(cuts);
  }
  return all;
}

}  // namespace

std::vector<std::string> dtensor_placements(const PlacedTensor& tensor, const Mesh& mesh) {
  expect_contiguous(tensor);
  std::vector<std::string> placements(mesh.axis_count(), "Replicate()");
  std::size_t dimension = 0;
  for (const std::vector<std::size_t>& axes : numbered_axes(tensor, mesh)) {
    if (!std::ranges::is_sorted(axes)) refuse(tensor, "whose axes are not in mesh order");
    for (const std::size_t axis : axes) placements[axis] = fmt::format("Shard({})", dimension);
    ++dimension;
  }
  return placements;
}

const std::vector<AxisNames>& partition_spec(const PlacedTensor& tensor, const Mesh& mesh) {
  expect_contiguous(tensor);
  expect_even(tensor, mesh);
  return tensor.layout;
}

ShardListing list_shards(const PlacedTensor& tensor, const Mesh& mesh) {
  const Shape pieces = expect_even(tensor, mesh);
  const std::vector<std::vector<std::size_t>> dimensions = numbered_axes(tensor, mesh);
  ShardListing listing{cuts_of(tensor, pieces),
                       std::vector<std::vector<std::int64_t>>(element_count(pieces))};
  for (std::int64_t device = 0; device < mesh.device_count(); ++device) {
    std::int64_t shard = 0;
    for (const std::vector<std::size_t>& axes : dimensions) {
      for (const std::size_t axis : axes) {
        const std::int64_t size = mesh.axes()[axis].size;
        const std::int64_t stride = mesh.size_of(~(only(axis + 1) - 1));
        shard = shard * size + device / stride % size;
      }
    }
    listing.holders[shard].push_back(device);
  }
  return listing;
}

}  // namespace shardwright
