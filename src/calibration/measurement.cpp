#include "calibration/measurement.h"

#include <algorithm>
#include <cmath>

namespace shardwright {
namespace {

double interpolated_percentile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const double place = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   place - static_cast<double>(below));
}

}  // namespace

double Errors::percentile(double share) const {
  std::vector<double> sizes = errors_;
  for (double& size : sizes) size = std::abs(size);
  return interpolated_percentile(std::move(sizes), share);
}

double Errors::bias() const { return interpolated_percentile(errors_, 0.5); }

}  // namespace shardwright
