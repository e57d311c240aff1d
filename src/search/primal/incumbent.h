#pragma once

#include <optional>

#include "search/evaluated_assignment.h"

namespace shardwright {

// The best plan so far. It always fits, and its cost never rises. Constructing and changing it are
// collective.
class Incumbent {
 public:
  explicit Incumbent(const SearchSpace& space);

  const std::optional<EvaluatedAssignment>& plan() const { return plan_; }
  // Only plans that cost less than this are of interest. Without a plan, it exceeds every plan's
  // cost.
  WideCost cutoff() const { return plan_ ? plan_->cost : cost_ceiling_ + 1; }

  // Takes `other` if it is a cheaper plan. Then improves the winner by partition crossover with the
  // loser. The prices only order the components.
  void combine_with(const EvaluatedAssignment& other, const MemoryPrices& prices);
  // Like combine_with(), for a worker's plan that comes without prices.
  void merge(Assignment other);
  // Partition crossover: takes from `other` the components that improve the plan, which must exist.
  void take_from(const Assignment& other, const MemoryPrices& prices);

  void persist(const ArchiveGroup& group);

 private:
  const SearchSpace* space_;
  WideCost cost_ceiling_;
  std::optional<EvaluatedAssignment> plan_;
};

}  // namespace shardwright
