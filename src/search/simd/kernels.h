#pragma once

#include <tbb/cache_aligned_allocator.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <span>
#include <vector>

// The min-plus arithmetic in which the search spends its time. Each kernel does the same additions
// in the same order on every instruction set, so a mixed cluster computes equal results.
namespace shardwright {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The kernels work on whole vectors. So this many values past the end of every input must be
// readable, and an output is padded to a multiple of it. What the padding holds means nothing.
inline constexpr std::size_t kPadding = 16;
constexpr std::size_t padded(std::size_t count) {
  return (count + kPadding - 1) / kPadding * kPadding;
}

// Aligned, so that no padded vector straddles two cache lines.
using Floats = std::vector<float, tbb::cache_aligned_allocator<float>>;

// Where a message starts in an array of them, in units of kPadding.
using Slot = std::uint32_t;

// `height` rows of `width` values, without gaps.
struct Matrix {
  const float* values = nullptr;
  std::uint32_t height = 0;
  std::uint32_t width = 0;
};

// Rows at equal distances in a table.
struct Rows {
  const double* first = nullptr;
  std::size_t stride = 0;
};

// The index of the first minimum. The loop has no branches, since they would be mispredicted.
inline std::uint32_t place_of_least(std::span<const float> values) {
  std::uint32_t place = 0;
  float least = values[0];
  for (std::uint32_t i = 1; i < values.size(); ++i) {
    place = values[i] < least ? i : place;
    least = std::min(least, values[i]);
  }
  return place;
}

// Read as an integer, a float's bits grow by kBitsPerDoubling whenever it doubles, and linearly in
// between. So converting between the two readings gives a rough exponential and logarithm.
inline constexpr float kBitsPerDoubling = 0x1p23F;
inline constexpr float kBitsPerEfold = kBitsPerDoubling * std::numbers::log2e_v<float>;
inline constexpr float kBitsOfOne = 127 * kBitsPerDoubling;
inline constexpr float kBitsOfNegligible = kBitsOfOne - 40 * kBitsPerDoubling;

struct Kernels {
  const char* name;

  // out[i] = base[i] + scale * addend[i]. `out` may be `base`.
  void (*add_scaled)(const float* base, float scale, const float* addend, std::size_t count,
                     float* out);

  // out[i] = own[i] + entry i of the message in each slot.
  void (*add_messages)(const float* own, const float* messages, std::span<const Slot> slots,
                       std::size_t count, float* out);

  // Sends a min-sum message over an edge. Let offer[i] = share * belief[i] - incoming[i], or
  // infinity where belief[i] is infinite. Then out[j] is the minimum over i of offer[i] +
  // matrix[i][j], shifted so that the least out[j] is zero. Returns the amount that was subtracted.
  // `out` may be `incoming`; `offer` is scratch space.
  float (*send_message)(const float* belief, float share, const float* incoming, Matrix matrix,
                        float* offer, float* out);

  // Turns the minima that send_message() has left in `out` into soft minima over `rows`, given its
  // `offer` and the `shift` that it returned: out[j] falls by `temperature` times the logarithm of
  // the sum over those i of exp((out[j] + shift - offer[i] - matrix[i][j]) / temperature), if that
  // sum exceeds one. The exponential and the logarithm are good to about 6%.
  void (*soften_message)(const float* offer, Matrix matrix, std::span<const std::uint32_t> rows,
                         float shift, float temperature, float* out);

  // Adds `momentum` * (values[i] - former[i]) to values[i], where that change is finite. `former`
  // receives the old `values`.
  void (*extrapolate)(float momentum, std::size_t count, float* former, float* values);

  // Eliminates a node. out[n] is the least, over i < width, of the sum of entry i of every table's
  // row n. This output needs no padding.
  void (*least_sums)(const Rows* tables, std::size_t table_count, std::size_t width,
                     std::size_t row_count, double* out);
};

// The kernels for this machine's widest instruction set.
const Kernels& best_kernels();
// The kernels for each instruction set that this machine has. Not thread-safe.
std::vector<Kernels> vector_kernels();
// Plain loops, which define what the others must compute.
Kernels scalar_kernels();

}  // namespace shardwright
