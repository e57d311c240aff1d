#pragma once

#include <functional>
#include <span>
#include <vector>

namespace shardwright {

struct Unknown {
  double value = 0;  // Where the search starts, and where it stays if the data say nothing.
  double least = 0;
  double most = 0;
  double spread = 1;  // Moving it this far counts as much as one residual of 1.
};

using Residuals = std::function<std::vector<double>(std::span<const double>)>;

// Minimises the squares of the residuals, and of each unknown's distance from its `value`, within
// the ranges. The method is Levenberg and Marquardt's, from `start`.
std::vector<double> least_squares(std::span<const Unknown> unknowns, std::vector<double> start,
                                  const Residuals& residuals_of);

// The residual for an error that is usually about `scale`. Its square grows only in proportion to a
// large error, so that a few wild measurements do not decide the fit.
double robust_residual(double error, double scale);

}  // namespace shardwright
