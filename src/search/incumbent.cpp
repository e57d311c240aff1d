#include "search/incumbent.h"

#include <utility>

#include "search/selection.h"

namespace shardwright {

void Incumbent::combine_with(const Choice& other, const Prices& prices) {
  if (other.is_plan() && (!plan_ || other.cost < plan_->cost)) {
    const std::optional<Choice> former = std::exchange(plan_, other);
    if (former) take_from(former->strategies, prices);
  } else if (plan_) {
    take_from(other.strategies, prices);
  }
}

void Incumbent::take_from(const Assignment& other, const Prices& prices) {
  const Difference difference(space_->regions, plan_->strategies, other);
  difference.apply(select_within_limit(difference.pieces(), plan_->excess, prices), *plan_);
}

}  // namespace shardwright
