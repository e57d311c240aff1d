#pragma once

#include <span>
#include <vector>

#include "search/evaluated_assignment.h"

namespace shardwright {

// A connected component of the nodes at which two assignments differ, with the change in cost and
// memory if those nodes switch. No edge joins two components, so their changes add up.
struct Component {
  struct Interval {
    TimePoint begin = 0;
    TimePoint end = 0;
    Bytes bytes = 0;
  };

  WideCost cost = 0;
  std::vector<Interval> memory;  // Disjoint, and in order.

  // Adds the change in memory to a profile, or takes it out again with a sign of -1.
  void add_to(Profile& profile, Bytes sign = 1) const;
  Bytes bytes_at(TimePoint point) const;
};

// Partition crossover: splits the difference between the assignments `from` and `to` into
// components, each of which can be taken or left by itself. Every rank knows all components, and so
// can make the same selection.
class PartitionCrossover {
 public:
  // Collective. `to` must outlive this.
  PartitionCrossover(const Regions& regions, const Assignment& from, const Assignment& to);

  std::span<const Component> components() const { return components_; }

  // Switches the taken components of `assignment`, which must have the strategies `from`.
  void apply(const std::vector<bool>& is_taken, EvaluatedAssignment& assignment) const;

 private:
  const Assignment& to_;
  std::vector<Component> components_;
  // For each part and node: its component, if it differs.
  std::vector<std::vector<std::uint32_t>> component_of_;
};

}  // namespace shardwright
