#include "mindspore/layout/grid_layout.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <functional>
#include <limits>
#include <numeric>

#include "shardwright/error.h"

namespace shardwright {
namespace {

std::int64_t product_of(const Extents& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies<>());
}

// Sizes of 0 are skipped, since a running product can overflow before it reaches them.
bool product_overflows(const Extents& sizes) {
  std::int64_t product = 1;
  for (const std::int64_t size : sizes) {
    if (size > std::numeric_limits<std::int64_t>::max() / product) return true;
    if (size != 0) product *= size;
  }
  return false;
}

[[noreturn]] void reject(const GridLayout& layout, std::string_view cause_and_remedy) {
  throw InputError(
      fmt::format("the layout with device matrix [{}], tensor map [{}] and shape [{}]: {}",
                  fmt::join(layout.device_matrix, ","), fmt::join(layout.tensor_map, ","),
                  fmt::join(layout.shape, ","), cause_and_remedy));
}

void expect_valid_sizes(const GridLayout& layout) {
  if (std::ranges::any_of(layout.device_matrix, [](std::int64_t size) { return size < 1; })) {
    reject(layout, "a device axis is shorter than 1; give each axis its number of devices");
  }
  if (std::ranges::any_of(layout.shape, [](std::int64_t size) { return size < 0; })) {
    reject(layout, "a dimension is negative; give each dimension its number of elements");
  }
  if (product_overflows(layout.device_matrix)) {
    reject(layout, "it has 2^63 devices or more; use a smaller device matrix");
  }
  if (product_overflows(layout.shape)) {
    reject(layout, "its dimensions multiply to 2^63 or more; use a smaller shape");
  }
}

void expect_valid_cut(const GridLayout& layout, std::size_t dimension) {
  const std::int64_t axis = layout.tensor_map[dimension];
  if (axis == GridLayout::kWhole) return;
  if (axis < 0 || axis >= std::ssize(layout.device_matrix)) {
    reject(layout, fmt::format("there is no device axis {}; count the axes from the right, from 0, "
                               "or write -1 for a whole dimension",
                               axis));
  }
  if (std::ranges::count(layout.tensor_map, axis) > 1) {
    reject(layout,
           fmt::format("device axis {} cuts two dimensions; name each axis at most once", axis));
  }
  if (layout.shape[dimension] % layout.axis_size(axis) != 0) {
    reject(layout, fmt::format("dimension {} has {} elements, which do not make {} equal pieces; "
                               "cut it along an axis whose size divides it, or leave it whole",
                               dimension, layout.shape[dimension], layout.axis_size(axis)));
  }
}

}  // namespace

std::int64_t GridLayout::device_count() const { return product_of(device_matrix); }

std::int64_t GridLayout::axis_size(std::int64_t axis_from_right) const {
  return device_matrix[device_matrix.size() - 1 - axis_from_right];
}

std::int64_t GridLayout::elements() const { return product_of(shape); }

std::int64_t GridLayout::cuts_of(std::size_t dimension) const {
  return tensor_map[dimension] == kWhole ? 1 : axis_size(tensor_map[dimension]);
}

Extents GridLayout::cuts() const {
  Extents result;
  for (std::size_t dimension = 0; dimension < shape.size(); ++dimension) {
    result.push_back(cuts_of(dimension));
  }
  return result;
}

Extents GridLayout::slice_shape() const {
  Extents result;
  for (std::size_t dimension = 0; dimension < shape.size(); ++dimension) {
    result.push_back(shape[dimension] / cuts_of(dimension));
  }
  return result;
}

std::int64_t GridLayout::slice_elements() const { return elements() / product_of(cuts()); }

std::size_t hash_value(const GridLayout& layout) {
  std::size_t hash = 0;
  for (const Extents* list : {&layout.device_matrix, &layout.tensor_map, &layout.shape}) {
    boost::hash_combine(hash, boost::hash_range(list->begin(), list->end()));
  }
  return hash;
}

GridLayout normal_form(const GridLayout& layout) {
  GridLayout result{{}, layout.tensor_map, layout.shape};
  for (const std::int64_t size : layout.device_matrix) {
    if (size != 1) result.device_matrix.push_back(size);
  }
  const auto from_right = layout.device_matrix.rbegin();
  for (std::int64_t& axis : result.tensor_map) {
    if (axis == GridLayout::kWhole) continue;
    axis = layout.axis_size(axis) == 1 ? GridLayout::kWhole
                                       : axis - std::count(from_right, from_right + axis, 1);
  }
  return result;
}

void expect_valid(const GridLayout& layout) {
  expect_valid_sizes(layout);
  if (layout.tensor_map.size() != layout.shape.size()) {
    reject(layout, "the tensor map and the shape differ in length; give one entry per dimension");
  }
  for (std::size_t dimension = 0; dimension < layout.shape.size(); ++dimension) {
    expect_valid_cut(layout, dimension);
  }
}

}  // namespace shardwright
