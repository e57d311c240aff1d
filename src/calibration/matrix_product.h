#pragma once

#include <cstddef>

namespace shardwright {

inline constexpr std::size_t kMatrixSide = 192;  // Three such matrices fit in a core's cache.

// Multiplies two row-major matrices of kMatrixSide rows and columns, with the processor's widest
// vector instructions. Calibration times this to estimate a core's peak arithmetic rate.
void multiply_matrices(const float* left, const float* right, float* product);

}  // namespace shardwright
