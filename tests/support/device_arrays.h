#pragma once

#include <cstdint>
#include <span>
#include <vector>

// Arrays and collectives for simulated devices. They share no code with the layouts that they
// check.
namespace shardwright {

using Sizes = std::vector<std::int64_t>;

// Dense and row-major.
struct Array {
  Sizes shape;
  std::vector<std::int64_t> values;

  bool operator==(const Array&) const = default;
};

std::int64_t product(const Sizes& sizes);
// The place of a row-major index along each of the sizes.
Sizes coordinates_of(std::int64_t index, const Sizes& sizes);

// Each element holds its own index.
Array index_array(const Sizes& shape);
// One of `count` pieces of ceil(n / count) along a dimension. The last ones are short or empty.
Array piece_of(const Array& array, std::size_t dimension, std::int64_t piece, std::int64_t count);
Array concatenated(std::span<const Array> arrays, std::size_t dimension);
// Throws if the shapes differ, as does `concatenated` if they do not fit.
Array summed(std::span<const Array> arrays);

// The devices of a row-major grid that differ from one only along some axes (counted from the
// left), itself included, rising.
std::vector<std::int64_t> peers_of(std::int64_t device, const Sizes& grid,
                                   const std::vector<std::size_t>& axes);

}  // namespace shardwright
