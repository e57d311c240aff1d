#pragma once

#include <tbb/cache_aligned_allocator.h>

#include <cstddef>
#include <limits>
#include <vector>

// The min-plus arithmetic in which the search spends its time. Each kernel does the same additions
// in the same order on every instruction set, so a mixed cluster computes equal results.
namespace shardwright {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Vectors are padded to a multiple of this, so that no kernel has a tail to handle.
inline constexpr std::size_t kPadding = 8;
constexpr std::size_t padded(std::size_t count) {
  return (count + kPadding - 1) / kPadding * kPadding;
}

// Aligned, so that no padded vector straddles two cache lines.
using Values = std::vector<double, tbb::cache_aligned_allocator<double>>;

// Rows at equal distances in a table. kPadding values after the end of each must be readable.
struct Rows {
  const double* first = nullptr;
  std::size_t stride = 0;
};

struct Kernels {
  const char* name;

  // out[i] = base[i] + scale * addend[i], for a padded count. `out` may be `base`.
  void (*add_scaled)(const double* base, double scale, const double* addend, std::size_t count,
                     double* out);

  // Sends a message over an edge. With offer[i] = share * belief[i] - incoming[i], or infinity
  // where the belief is, out[j] is the least offer[i] + matrix[i][j], less the least of all those,
  // which is returned. The matrix has a padded `width`. `out` may be `incoming`; `offer` is scratch
  // space.
  double (*send_message)(const double* belief, double share, const double* incoming,
                         const double* matrix, std::size_t height, std::size_t width, double* offer,
                         double* out);

  // Eliminates a node. out[n] is the least, over i < width, of the sum of entry i of every table's
  // row n.
  void (*least_sums)(const Rows* tables, std::size_t table_count, std::size_t width,
                     std::size_t row_count, double* out);
};

// For the widest instruction set of this machine.
const Kernels& best_kernels();
// For every instruction set of this machine. Not thread-safe.
std::vector<Kernels> vector_kernels();
// Plain loops, which define what the others must compute.
Kernels scalar_kernels();

}  // namespace shardwright
