#include "calibration/least_squares.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace shardwright {
namespace {

using Vector = std::vector<double>;

double dot(const Vector& one, const Vector& other) {
  return std::inner_product(one.begin(), one.end(), other.begin(), 0.0);
}

// Steps are measured in each unknown's spread.
class LevenbergMarquardt {
 public:
  LevenbergMarquardt(std::span<const Unknown> unknowns, Vector start, const Residuals& residuals_of)
      : unknowns_(unknowns),
        residuals_of_(residuals_of),
        point_(std::move(start)),
        residuals_(residuals_at(point_)) {}

  Vector run() {
    constexpr int kMostIterations = 30;
    constexpr double kLeastGain = 1e-4;
    for (int iteration = 0; iteration < kMostIterations; ++iteration) {
      const double before = dot(residuals_, residuals_);
      take_step(jacobian());
      if (dot(residuals_, residuals_) >= (1 - kLeastGain) * before) break;
    }
    return point_;
  }

 private:
  Vector residuals_at(const Vector& point) const {
    Vector residuals = residuals_of_(point);
    for (std::size_t i = 0; i < point.size(); ++i) {
      residuals.push_back((point[i] - unknowns_[i].value) / unknowns_[i].spread);
    }
    return residuals;
  }

  // One column for each unknown. The differences are taken towards the inside of its range.
  std::vector<Vector> jacobian() const {
    constexpr double kStep = 1e-3;
    std::vector<Vector> columns;
    for (std::size_t i = 0; i < point_.size(); ++i) {
      const Unknown& unknown = unknowns_[i];
      const double step = point_[i] + kStep * unknown.spread <= unknown.most ? kStep : -kStep;
      Vector moved = point_;
      moved[i] += step * unknown.spread;
      Vector& column = columns.emplace_back(residuals_at(moved));
      for (std::size_t row = 0; row < column.size(); ++row) {
        column[row] = (column[row] - residuals_[row]) / step;
      }
    }
    return columns;
  }

  // Solves the damped normal equations one unknown at a time, which makes it easy to keep each
  // within its range.
  Vector damped_step(const std::vector<Vector>& normal, const Vector& gradient) const {
    constexpr int kSweeps = 2000;
    Vector step(point_.size());
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (std::size_t i = 0; i < step.size(); ++i) {
        const Unknown& unknown = unknowns_[i];
        const double slope = gradient[i] + dot(normal[i], step) + damping_ * step[i];
        step[i] = std::clamp(step[i] - slope / (normal[i][i] + damping_),
                             (unknown.least - point_[i]) / unknown.spread,
                             (unknown.most - point_[i]) / unknown.spread);
      }
    }
    return step;
  }

  void take_step(const std::vector<Vector>& columns) {
    constexpr double kMostDamping = 1e8;
    std::vector<Vector> normal;
    Vector gradient;
    for (const Vector& column : columns) {
      gradient.push_back(dot(column, residuals_));
      Vector& row = normal.emplace_back();
      for (const Vector& other : columns) row.push_back(dot(column, other));
    }
    while (damping_ < kMostDamping) {
      Vector trial = damped_step(normal, gradient);
      for (std::size_t i = 0; i < trial.size(); ++i) {
        const Unknown& unknown = unknowns_[i];
        trial[i] = std::clamp(point_[i] + trial[i] * unknown.spread, unknown.least, unknown.most);
      }
      Vector residuals = residuals_at(trial);
      if (dot(residuals, residuals) < dot(residuals_, residuals_)) {
        point_ = std::move(trial);
        residuals_ = std::move(residuals);
        damping_ /= 4;
        return;
      }
      damping_ *= 4;
    }
  }

  std::span<const Unknown> unknowns_;
  const Residuals& residuals_of_;
  Vector point_;
  Vector residuals_;
  double damping_ = 10;
};

}  // namespace

std::vector<double> least_squares(std::span<const Unknown> unknowns, std::vector<double> start,
                                  const Residuals& residuals_of) {
  return LevenbergMarquardt(unknowns, std::move(start), residuals_of).run();
}

double robust_residual(double error, double scale) {
  const double ratio = error / scale;
  return ratio * std::sqrt(2 / (1 + std::sqrt(1 + ratio * ratio)));
}

}  // namespace shardwright
