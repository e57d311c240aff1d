#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "search/simd/kernels.h"

namespace shardwright {
namespace {

void add_scaled(const float* base, float scale, const float* addend, std::size_t count,
                float* out) {
  for (std::size_t i = 0; i < count; ++i) out[i] = base[i] + scale * addend[i];
}

void add_messages(const float* own, const float* messages, std::span<const Slot> slots,
                  std::size_t count, float* out) {
  std::copy_n(own, count, out);
  for (const Slot slot : slots) {
    for (std::size_t i = 0; i < count; ++i) out[i] += messages[slot * kPadding + i];
  }
}

float send_message(const float* belief, float share, const float* incoming, Matrix matrix,
                   float* offer, float* out) {
  for (std::size_t i = 0; i < matrix.height; ++i) {
    offer[i] = belief[i] == kInfinity ? kInfinity : share * belief[i] - incoming[i];
  }
  std::fill_n(out, matrix.width, kInfinity);
  for (std::size_t i = 0; i < matrix.height; ++i) {
    for (std::size_t j = 0; j < matrix.width; ++j) {
      out[j] = std::min(out[j], offer[i] + matrix.values[i * matrix.width + j]);
    }
  }
  const float least = *std::min_element(out, out + matrix.width);
  if (least == kInfinity) return least;
  for (std::size_t j = 0; j < matrix.width; ++j) out[j] -= least;
  return least;
}

void soften_message(const float* offer, Matrix matrix, std::span<const std::uint32_t> rows,
                    float shift, float temperature, float* out) {
  const float bits_per_cost = kBitsPerEfold / temperature;
  const float cost_per_bit = temperature / kBitsPerEfold;
  for (std::size_t j = 0; j < matrix.width; ++j) {
    const float least = std::min(out[j] + shift, std::numeric_limits<float>::max());
    float sum = 0;
    for (const std::size_t i : rows) {
      const float rise = offer[i] + matrix.values[i * matrix.width + j] - least;
      const float bits =
          std::clamp(kBitsOfOne - rise * bits_per_cost, kBitsOfNegligible, kBitsOfOne);
      sum += std::bit_cast<float>(static_cast<std::int32_t>(bits));
    }
    const auto bits = static_cast<float>(std::bit_cast<std::int32_t>(std::max(sum, 1.0F)));
    out[j] -= (bits - kBitsOfOne) * cost_per_bit;
  }
}

void extrapolate(float momentum, std::size_t count, float* former, float* values) {
  for (std::size_t i = 0; i < count; ++i) {
    const float change = values[i] - std::exchange(former[i], values[i]);
    if (std::abs(change) < kInfinity) values[i] += momentum * change;
  }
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

Kernels scalar_kernels() {
  return {"scalar",       add_scaled,  add_messages, send_message,
          soften_message, extrapolate, least_sums};
}

}  // namespace shardwright
