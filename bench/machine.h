#pragma once

#include <cstddef>
#include <span>

// Measures one core's peak arithmetic and memory rates, with the widest instruction set. The
// kernels' speeds are reported as shares of these.
namespace shardwright {

// Adds and takes minima in registers. Returns how many bytes of results that made.
std::size_t run_vector_arithmetic();

// Reads the values from front to back. Their number must be a multiple of 64.
float read_all(std::span<const float> values);

}  // namespace shardwright
