#pragma once

#include <vector>

#include "search/archive_group.h"
#include "search/search_space.h"

namespace shardwright {

// The Lagrange multipliers as the search adjusts them: a price per byte at each time point.
class Multipliers {
 public:
  // All time points start at one price, at which holding the whole limit throughout costs about
  // `typical_cost`. That may be infinite, as a bound is when every plan is forbidden.
  Multipliers(const SearchSpace& space, double typical_cost);

  // An exponentiated subgradient step. It multiplies each price by exp(excess / (width * limit)),
  // scaled back so that the price of the fullest time point changes by at most exp(`largest_step`).
  void adjust(const std::vector<double>& excess, double width, double largest_step);
  void adjust(const Profile& excess, double width, double largest_step) {
    adjust(std::vector<double>(excess.begin(), excess.end()), width, largest_step);
  }
  // Moves the sum of all prices to one time point, and makes the others free.
  void gather_on(std::size_t point);
  void scale(double factor);
  void assign(std::vector<double> per_point) { per_point_ = std::move(per_point); }

  const std::vector<double>& per_point() const { return per_point_; }

  void persist(const ArchiveGroup& group) {
    group.number("typical_total_price", typical_total_);
    group.prices(per_point_);
  }

 private:
  double limit_bytes_;
  double typical_total_;
  std::vector<double> per_point_;
};

}  // namespace shardwright
