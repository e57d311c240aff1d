#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

// Every rank works out the same prices and selections for itself, so all must round alike. The C
// library picks its exp and log by processor, and those differ in the last bit. These use only
// the four basic operations, and are good to about ten digits.
namespace shardwright::portable {

inline double exp(double x) {
  constexpr double kLargest = 700;
  x = std::clamp(x, -kLargest, kLargest);
  const auto doublings = static_cast<std::int64_t>(x * std::numbers::log2e + (x < 0 ? -0.5 : 0.5));
  const double rest = x - static_cast<double>(doublings) * std::numbers::ln2;
  double series = 0;
  for (const double factorial : {362880., 40320., 5040., 720., 120., 24., 6., 2., 1., 1.}) {
    series = series * rest + 1 / factorial;
  }
  return series * std::bit_cast<double>((doublings + 1023) << 52);
}

// The natural logarithm. `x` must be positive.
inline double log(double x) {
  int doublings = 0;
  const double fraction = std::frexp(x, &doublings);
  const double ratio = (fraction - 1) / (fraction + 1);
  double series = 0;
  for (int odd = 23; odd >= 1; odd -= 2) series = series * ratio * ratio + 1.0 / odd;
  return 2 * ratio * series + doublings * std::numbers::ln2;
}

inline double pow(double base, double exponent) { return exp(exponent * log(base)); }

}  // namespace shardwright::portable
