#pragma once

#include <optional>

#include "search/evaluated_assignment.h"

namespace shardwright {

// The best plan so far. It always fits, and never gets dearer. Making and changing it are
// collective.
class Incumbent {
 public:
  explicit Incumbent(const SearchSpace& space);

  const std::optional<EvaluatedAssignment>& plan() const { return plan_; }
  // Only plans that cost less are of interest.
  WideCost cutoff() const { return plan_ ? plan_->cost : dearest_ + 1; }

  // Keeps the better of the two as a whole, and then whatever is better in the other.
  void combine_with(const EvaluatedAssignment& other, const MemoryPrices& prices);
  // The same for a plan that was found without regard to any prices here.
  void merge(Assignment other);
  // Takes the components of other strategies that improve the plan, which must exist.
  void take_from(const Assignment& other, const MemoryPrices& prices);

  void persist(const ArchiveGroup& group);

 private:
  const SearchSpace* space_;
  WideCost dearest_;
  std::optional<EvaluatedAssignment> plan_;
};

}  // namespace shardwright
