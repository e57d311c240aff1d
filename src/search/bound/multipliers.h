#pragma once

#include <vector>

#include "search/archive_group.h"
#include "search/search_space.h"

namespace shardwright {

// The price of memory at each step, as it is adjusted from round to round.
class Multipliers {
 public:
  // At first the prices are even, and the whole limit is worth about `typical_cost`. That
  // may be infinite, as a bound is where every plan is forbidden.
  Multipliers(const SearchSpace& space, double typical_cost);

  // Multiplies each price by exp(excess / width), slowed so that the fullest step's changes by a
  // factor of at most exp(`largest_move`). The width is a share of the limit.
  void adjust(const std::vector<double>& excess, double width, double largest_move);
  void adjust(const Profile& excess, double width, double largest_move) {
    adjust(std::vector<double>(excess.begin(), excess.end()), width, largest_move);
  }
  // Puts the sum of all prices on one step.
  void gather_on(std::size_t step);
  void scale(double factor);
  void assign(std::vector<double> per_step) { per_step_ = std::move(per_step); }

  const std::vector<double>& per_step() const { return per_step_; }

  void persist(const ArchiveGroup& group) {
    group.number("typical_total_price", typical_total_);
    group.prices(per_step_);
  }

 private:
  double limit_bytes_;
  double typical_total_;
  std::vector<double> per_step_;
};

}  // namespace shardwright
