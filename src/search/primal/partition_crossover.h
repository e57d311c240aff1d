#pragma once

#include <span>
#include <vector>

#include "search/evaluated_assignment.h"

namespace shardwright {

// A connected set of changed nodes. No edge joins two components, so their effects add up.
struct Component {
  struct Stretch {
    TimePoint begin = 0;
    TimePoint end = 0;
    Bytes bytes = 0;
  };

  WideCost cost = 0;
  std::vector<Stretch> memory;  // Disjoint, and in order.

  // Adds its memory to a profile, or takes it out again with a sign of -1.
  void add_to(Profile& profile, Bytes sign = 1) const;
  Bytes bytes_at(TimePoint step) const;
};

// What would change if a choice took other strategies, in components that can be taken one by one.
// Every rank knows all components, and so can make the same selection.
class PartitionCrossover {
 public:
  // Collective. `to` must outlive this.
  PartitionCrossover(const Regions& regions, const Assignment& from, const Assignment& to);

  std::span<const Component> components() const { return components_; }

  // `choice` has the strategies `from`.
  void apply(const std::vector<bool>& is_taken, EvaluatedAssignment& choice) const;

 private:
  const Assignment& to_;
  std::vector<Component> components_;
  std::vector<std::vector<std::uint32_t>> component_of_;  // For each part and node that changes.
};

}  // namespace shardwright
