#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <string>

namespace shardwright {

// A short list of sizes, stored inline, since pricing makes millions of them.
using Extents = boost::container::small_vector<std::int64_t, 8>;

// How a tensor lies on devices, in MindSpore's terms. Unlike a Layout it brings its own grid.
struct GridLayout {
  static constexpr std::int64_t kWhole = -1;

  Extents device_matrix;  // The ranks as a row-major grid.
  Extents tensor_map;     // For each dimension: the axis that cuts it, from the right, or kWhole.
  Extents shape;

  std::int64_t device_count() const;
  std::int64_t axis_size(std::int64_t axis_from_right) const;
  std::int64_t elements() const;
  std::int64_t cuts_of(std::size_t dimension) const;
  Extents cuts() const;
  Extents slice_shape() const;
  std::int64_t slice_elements() const;

  bool operator==(const GridLayout&) const = default;
};

std::size_t hash_value(const GridLayout& layout);

// The layout without its device axes of size 1. Two layouts are equal if their normal forms are.
GridLayout normal_form(const GridLayout& layout);

// Throws an InputError, with cause and remedy, if no tensor can have this layout.
void expect_valid(const GridLayout& layout);

}  // namespace shardwright
