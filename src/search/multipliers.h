#pragma once

#include <vector>

#include "search/prices.h"

namespace shardwright {

// The price of memory at each step, as it is adjusted from round to round.
class Multipliers {
 public:
  // `typical_total` is a sum of prices at which memory weighs about as much as cost. They begin at
  // `dearness` times that, spread evenly.
  Multipliers(std::size_t step_count, double typical_total, double dearness);

  // Multiplies each price by exp(excess / width), slowed so that the fullest step's changes by a
  // factor of at most exp(`largest_move`).
  void adjust(const Profile& excess, double width_bytes, double largest_move);

  void scale(double factor);

  const std::vector<double>& per_step() const { return per_step_; }

 private:
  double typical_total_;
  std::vector<double> per_step_;
};

}  // namespace shardwright
