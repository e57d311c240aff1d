#include <algorithm>

#include "search/kernels.h"

namespace shardwright {
namespace {

void add_scaled(const double* base, double scale, const double* addend, std::size_t count,
                double* out) {
  for (std::size_t i = 0; i < count; ++i) out[i] = base[i] + scale * addend[i];
}

double send_message(const double* belief, double share, const double* incoming,
                    const double* matrix, std::size_t height, std::size_t width, double* offer,
                    double* out) {
  for (std::size_t i = 0; i < height; ++i) {
    offer[i] = belief[i] == kInfinity ? kInfinity : share * belief[i] - incoming[i];
  }
  std::fill_n(out, width, kInfinity);
  for (std::size_t i = 0; i < height; ++i) {
    for (std::size_t j = 0; j < width; ++j) {
      out[j] = std::min(out[j], offer[i] + matrix[i * width + j]);
    }
  }
  const double least = *std::min_element(out, out + width);
  if (least == kInfinity) return least;
  for (std::size_t j = 0; j < width; ++j) out[j] -= least;
  return least;
}

void least_sums(const Rows* tables, std::size_t table_count, std::size_t width,
                std::size_t row_count, double* out) {
  for (std::size_t row = 0; row < row_count; ++row) {
    double least = kInfinity;
    for (std::size_t i = 0; i < width; ++i) {
      double sum = 0;
      for (std::size_t t = 0; t < table_count; ++t) {
        sum += tables[t].first[row * tables[t].stride + i];
      }
      least = std::min(least, sum);
    }
    out[row] = least;
  }
}

}  // namespace

Kernels scalar_kernels() { return {"scalar", add_scaled, send_message, least_sums}; }

}  // namespace shardwright
