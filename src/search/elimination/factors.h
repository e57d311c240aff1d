#pragma once

#include <span>
#include <tuple>
#include <vector>

#include "problem/problem.h"

namespace shardwright {

// A list of cost tables, each over any number of nodes, whose sum is to be minimised. A table's
// first axis varies fastest.
class Factors {
 public:
  struct Axis {
    NodeId node = 0;
    Strategy size = 0;
  };

  // Adds a table and returns it to be filled in. Axes of size one are left out.
  std::span<double> add(std::span<const Axis> axes) {
    std::size_t entries = 1;
    for (const Axis& axis : axes) {
      if (axis.size > 1) axes_.push_back(axis);
      entries *= axis.size;
    }
    axis_starts_.push_back(axes_.size());
    values_.resize(values_.size() + entries);
    value_starts_.push_back(values_.size());
    return std::span(values_).last(entries);
  }

  std::size_t size() const { return axis_starts_.size() - 1; }
  std::span<const Axis> axes(std::size_t factor) const {
    return {axes_.data() + axis_starts_[factor], axes_.data() + axis_starts_[factor + 1]};
  }
  std::span<const double> values(std::size_t factor) const {
    return {values_.data() + value_starts_[factor], values_.data() + value_starts_[factor + 1]};
  }

  static auto fields(auto& self) {
    return std::tie(self.axes_, self.axis_starts_, self.values_, self.value_starts_);
  }

 private:
  std::vector<Axis> axes_;
  std::vector<std::size_t> axis_starts_{0};
  std::vector<double> values_;
  std::vector<std::size_t> value_starts_{0};
};

}  // namespace shardwright
