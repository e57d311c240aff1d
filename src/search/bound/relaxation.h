#pragma once

#include <span>
#include <vector>

#include "search/search_space.h"
#include "search/strategy_set.h"

namespace shardwright {

// For each part: one message for each edge, which points at whichever end is visited next.
using Messages = std::vector<Floats>;

// The linear relaxation of "least cost plus priced memory", solved by sequential tree-reweighted
// message passing (TRW-S). Nodes are in the order: all interiors, then the separators. Interiors do
// not touch each other, so regions sweep side by side. Every call but the accessors is collective.
class Relaxation {
 public:
  // Of the whole problem, with memory free.
  explicit Relaxation(const SearchSpace& space);

  // The other strategies become infinitely dear. Infinities spread through the messages and stay,
  // so to allow more again, `set_messages` to some from before they were taken away.
  void set_costs(MemoryPrices prices, const StrategySet& allowed);
  void set_messages(Messages messages);
  // Only the messages. After loading them, set the costs and sweep.
  void persist(const ArchiveGroup& group);

  // Passes messages forward and back.
  void sweep() { pass_messages(nullptr); }
  // The same, choosing strategies on the way back. The choice may contain forbidden pairs.
  Assignment sweep_and_round();

  const SearchSpace& space() const { return space_; }
  const MemoryPrices& prices() const { return prices_; }
  // Cost plus priced memory for each strategy of a part, or infinity if it is not allowed.
  std::vector<double> priced_nodes(std::size_t part) const;
  const Messages& messages() const { return messages_; }
  // For each strategy of a node, after a sweep: its priced cost plus all messages, less a constant.
  // Their differences are the reduced costs. No plan takes one whose belief is infinite.
  const float* belief_of(std::size_t part, NodeId node) const {
    return &states_[part].beliefs[space_.parts[part].padded_start_of(node)];
  }

 private:
  struct State {
    Floats own_costs;
    Floats beliefs;
  };
  class Visitor;

  void push_on(std::size_t part);
  void pass_messages(Assignment* rounding);
  Floats separator_costs(std::span<const Floats> boundary_beliefs) const;

  const SearchSpace& space_;
  MemoryPrices prices_;
  Messages messages_;
  Messages former_messages_;  // As the sweep before the last one left them.
  std::vector<State> states_;
};

}  // namespace shardwright
