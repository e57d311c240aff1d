#pragma once

#include <span>
#include <vector>

#include "search/search_space.h"
#include "search/strategy_set.h"

namespace shardwright {

// For each part: one message for each edge. A sweep overwrites it in place, so it is always
// addressed to the end of the edge that is visited next.
using Messages = std::vector<Floats>;

// Lists the strategies whose belief is near enough to the least to count in a soft minimum at this
// temperature. None does if all are infinite.
void list_likely(std::span<const float> belief, float temperature, std::vector<Strategy>& likely);

// The linear relaxation of "minimise cost plus priced memory", solved by sequential tree-reweighted
// message passing (TRW-S). A sweep visits all regions' interiors, then the separators, and then
// goes back. Interiors do not touch each other, so regions are swept in parallel. Every call but
// the accessors is collective.
class Relaxation {
 public:
  // Starts with all strategies allowed, and all prices at zero.
  explicit Relaxation(const SearchSpace& space);

  // Sets the prices, and gives an infinite cost to every strategy that is not in `allowed`.
  // Infinities spread into the messages and stay there. So to allow a strategy again, also call
  // set_messages() with messages from before it was removed.
  void set_costs(MemoryPrices prices, const StrategySet& allowed);
  void set_messages(Messages messages);
  // Saves or loads only the messages. After loading, set the costs and sweep.
  void persist(const ArchiveGroup& group);

  // Passes messages forward and back.
  void sweep() { pass_messages({}, nullptr); }
  // The same with soft minima, as in sum-product message passing, and with another momentum.
  void sweep_softly(float temperature, float momentum) {
    pass_messages({temperature, momentum}, nullptr);
  }
  // Sweeps, and on the way back rounds the relaxation to one strategy for each node. The result may
  // contain forbidden pairs.
  Assignment sweep_and_round();

  const SearchSpace& space() const { return space_; }
  const MemoryPrices& prices() const { return prices_; }
  // Cost plus priced memory for each strategy of a part, or infinity if it is not allowed.
  std::vector<double> priced_nodes(std::size_t part) const;
  const Messages& messages() const { return messages_; }
  // A node's belief after a sweep: for each strategy, its priced cost plus all incoming messages,
  // less a constant. Differences of beliefs are reduced costs. No plan uses a strategy whose belief
  // is infinite.
  const float* belief_of(std::size_t part, NodeId node) const {
    return &states_[part].beliefs[space_.parts[part].padded_start_of(node)];
  }

 private:
  struct State {
    Floats own_costs;
    Floats beliefs;
  };
  struct Manner {
    float temperature = 0;
    float momentum = 0.8F;
  };
  class Visitor;

  void apply_momentum(std::size_t part, float momentum);
  void pass_messages(Manner manner, Assignment* rounding);
  Floats separator_costs(std::span<const Floats> boundary_beliefs) const;

  const SearchSpace& space_;
  MemoryPrices prices_;
  Messages messages_;
  Messages former_messages_;  // The result of the last sweep but one, for the momentum.
  std::vector<State> states_;
};

}  // namespace shardwright
