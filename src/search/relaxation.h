#pragma once

#include <span>
#include <vector>

#include "search/dense_part.h"
#include "search/prices.h"

namespace shardwright {

// The linear relaxation of "least cost plus priced memory", solved by sequential tree-reweighted
// message passing (TRW-S). Nodes are in the order: all interiors, then the separators. Interiors do
// not touch each other, so regions sweep side by side. Every call but the accessors is collective.
class Relaxation {
 public:
  explicit Relaxation(const SearchSpace& space);

  void set_prices(Prices prices) { costs_ = PricedCosts(space_, std::move(prices)); }
  const PricedCosts& costs() const { return costs_; }

  // Passes messages forward and back.
  void sweep() { pass_messages(nullptr); }
  // The same, choosing strategies on the way back. The choice may contain forbidden pairs.
  Assignment sweep_and_round();

  // No plan that fits costs less. It holds for any messages and prices, and despite rounding.
  double lower_bound() const;
  // The same for the plans that take each strategy. Only for a problem in one region.
  Values bound_by_strategy() const;

  // For each strategy of a part: its priced cost plus all messages. Within a node, the differences
  // are the reduced costs.
  const Values& beliefs(std::size_t part) const { return states_[part].beliefs; }

 private:
  struct State {
    Values beliefs;
    // One for each edge, which points at whichever end is visited next.
    Values messages;
    Values shares;  // Of a node's belief, for each edge that it sends to.
  };
  class Visitor;

  void set_shares();
  void pass_messages(Assignment* rounding);
  void add_to_separators(RegionId region, std::span<const double> boundary_values,
                         Values& separator_values) const;

  const SearchSpace& space_;
  PricedCosts costs_;
  std::vector<State> states_;
};

}  // namespace shardwright
