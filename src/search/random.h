#pragma once

#include <cstdint>

#include "search/simd/portable_math.h"

namespace shardwright {

// SplitMix64. Every work item derives a stream of its own, so no result depends on which rank or
// thread ran it.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  Random derive(std::uint64_t key) const {
    return Random(Random(Random(state_).next() ^ key).next());
  }

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  std::uint64_t below(std::uint64_t limit) { return next() % limit; }
  // In [0, 1).
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  double log_uniform(double low, double high) { return low * portable::pow(high / low, uniform()); }
  bool chance(double probability) { return uniform() < probability; }

 private:
  std::uint64_t state_;
};

}  // namespace shardwright
