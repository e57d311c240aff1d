#include "search/bound/relaxation.h"

#include <algorithm>

namespace shardwright {

void list_likely(std::span<const float> belief, float temperature, std::vector<Strategy>& likely) {
  constexpr float kMostEfolds = 8;
  const float highest = std::min(std::ranges::min(belief) + kMostEfolds * temperature,
                                 std::numeric_limits<float>::max());
  likely.resize(belief.size());
  std::size_t count = 0;
  for (Strategy strategy = 0; strategy < belief.size(); ++strategy) {
    likely[count] = strategy;
    count += belief[strategy] <= highest ? 1 : 0;
  }
  likely.resize(count);
}

// Passes messages within one part. `own_costs` is each node's cost without this part's messages.
class Relaxation::Visitor {
 public:
  Visitor(Relaxation& relaxation, std::size_t part, const Floats& own_costs, float temperature)
      : part_(relaxation.space_.parts[part]),
        degrees_(relaxation.space_.degrees[part]),
        prices_(relaxation.prices_),
        state_(relaxation.states_[part]),
        messages_(relaxation.messages_[part].data()),
        own_costs_(own_costs),
        temperature_(temperature),
        offer_(part_.greatest_padded_width()) {}

  void go_forward(NodeId node_count) {
    for (NodeId node = 0; node < node_count; ++node) {
      if (part_.arcs_to_later(node).empty()) continue;
      update_belief(node);
      send(node, part_.arcs_to_later(node));
    }
  }

  void go_back(NodeId node_count, std::vector<Strategy>* rounding) {
    for (NodeId node = node_count; node-- > 0;) {
      if (rounding != nullptr) (*rounding)[node] = best_given_later(node, *rounding);
      update_belief(node);
      send(node, part_.arcs_to_earlier(node));
    }
  }

  void update_belief(NodeId node) { add_up(node, part_.slots_of(node)); }

  void send(NodeId node, std::span<const DensePart::Arc> arcs) {
    if (arcs.empty()) return;
    const float* belief = belief_of(node);
    const auto chains = static_cast<float>(degrees_[node].chain_count());
    const float share = 1 / chains;
    if (temperature_ > 0) {
      list_likely({belief, part_.strategy_count(node)}, chains * temperature_, likely_);
    }
    for (const DensePart::Arc& arc : arcs) {
      float* message = messages_ + arc.slot * kPadding;
      const Matrix costs = part_.priced_rows(arc, 0, arc.height, prices_, scratch_);
      const float shift =
          kernels_.send_message(belief, share, message, costs, offer_.data(), message);
      if (likely_.size() < 2) continue;
      kernels_.soften_message(offer_.data(), costs, likely_, shift, temperature_, message);
    }
  }

  float* belief_of(NodeId node) { return &state_.beliefs[part_.padded_start_of(node)]; }

 private:
  void add_up(NodeId node, std::span<const Slot> slots) {
    kernels_.add_messages(&own_costs_[part_.padded_start_of(node)], messages_, slots,
                          part_.strategy_count(node), belief_of(node));
  }

  Strategy best_given_later(NodeId node, const std::vector<Strategy>& chosen) {
    add_up(node, part_.slots_of(node).first(part_.arcs_to_earlier(node).size()));
    float* scores = belief_of(node);
    const Strategy count = part_.strategy_count(node);
    for (const DensePart::Arc& arc : part_.arcs_to_later(node)) {
      const Matrix row =
          part_.priced_rows(arc.reversed(node), chosen[arc.target], 1, prices_, scratch_);
      kernels_.add_scaled(scores, 1, row.values, count, scores);
    }
    const Strategy best = place_of_least({scores, count});
    if (scores[best] != kInfinity) return best;
    // The later nodes' strategies forbid all of this node's, so go by the messages alone.
    update_belief(node);
    return place_of_least({scores, count});
  }

  const Kernels& kernels_ = best_kernels();
  const DensePart& part_;
  std::span<const Degree> degrees_;
  const MemoryPrices& prices_;
  State& state_;
  float* messages_;
  const Floats& own_costs_;
  float temperature_;
  std::vector<Strategy> likely_;  // Empty at a temperature of zero.
  Floats offer_;
  Floats scratch_;
};

Relaxation::Relaxation(const SearchSpace& space)
    : space_(space),
      prices_(std::vector<double>(space.headroom.size())),
      messages_(space.parts.size()),
      former_messages_(space.parts.size()),
      states_(space.parts.size()) {
  space.regions.for_each_part([&](std::size_t index) {
    const DensePart& part = space.parts[index];
    states_[index].own_costs.resize(part.padded_start_of(part.node_count()));
    states_[index].beliefs.resize(part.padded_start_of(part.node_count()));
    messages_[index].resize(part.message_size());
    former_messages_[index].resize(part.message_size());
  });
  set_costs(prices_, StrategySet(space));
}

// A float has few digits, so each strategy's cost is stored relative to its node's cheapest.
void Relaxation::set_costs(MemoryPrices prices, const StrategySet& allowed) {
  prices_ = std::move(prices);
  space_.regions.for_each_part([&](std::size_t index) {
    const DensePart& part = space_.parts[index];
    std::vector<double> scratch(part.greatest_padded_width());
    for (NodeId node = 0; node < part.node_count(); ++node) {
      const std::size_t first = part.first_of(node);
      const std::span costs(scratch.data(), part.strategy_count(node));
      part.price_node(node, prices_, costs);
      double least = std::numeric_limits<double>::max();
      for (std::size_t i = 0; i < costs.size(); ++i) {
        if (!allowed.contains(index, first + i)) costs[i] = kInfinity;
        least = std::min(least, costs[i]);
      }
      float* own = &states_[index].own_costs[part.padded_start_of(node)];
      for (const double cost : costs) *own++ = static_cast<float>(cost - least);
    }
  });
}

std::vector<double> Relaxation::priced_nodes(std::size_t part) const {
  const DensePart& dense = space_.parts[part];
  std::vector<double> all(dense.first_of(dense.node_count()));
  for (NodeId node = 0; node < dense.node_count(); ++node) {
    const std::span costs(&all[dense.first_of(node)], dense.strategy_count(node));
    dense.price_node(node, prices_, costs);
    const float* own = &states_[part].own_costs[dense.padded_start_of(node)];
    for (double& cost : costs) cost = *own++ == kInfinity ? kInfinity : cost;
  }
  return all;
}

void Relaxation::set_messages(Messages messages) {
  former_messages_ = messages;
  messages_ = std::move(messages);
}

void Relaxation::persist(const ArchiveGroup& group) {
  group.by_part("messages", messages_, &DensePart::message_size);
  group.by_part("former_messages", former_messages_, &DensePart::message_size);
}

// Without momentum, messages creep in one direction for hundreds of sweeps. So before each sweep
// they are extrapolated by most of their last change, as in Nesterov's method.
void Relaxation::apply_momentum(std::size_t part, float momentum) {
  best_kernels().extrapolate(momentum, messages_[part].size(), former_messages_[part].data(),
                             messages_[part].data());
}

// Each separator's own costs, plus the messages that all regions have sent to it.
Floats Relaxation::separator_costs(std::span<const Floats> boundary_beliefs) const {
  const DensePart& separators = space_.parts.back();
  Floats costs = states_.back().own_costs;
  for (RegionId region = 0; region < boundary_beliefs.size(); ++region) {
    const float* belief = boundary_beliefs[region].data();
    for (const NodeId separator : space_.regions.boundary_of(region)) {
      float* sums = &costs[separators.padded_start_of(separator)];
      best_kernels().add_scaled(sums, 1, belief, separators.strategy_count(separator), sums);
      belief += padded(separators.strategy_count(separator));
    }
  }
  return costs;
}

void Relaxation::pass_messages(Manner manner, Assignment* rounding) {
  const Regions& regions = space_.regions;
  const Floats costs = separator_costs(regions.gather([&](std::size_t index) {
    const RegionProblem& part = regions.parts()[index];
    apply_momentum(index, manner.momentum);
    Visitor visitor(*this, index, states_[index].own_costs, manner.temperature);
    visitor.go_forward(part.interior_count());
    for (NodeId node = part.interior_count(); node < part.problem.node_count(); ++node) {
      visitor.update_belief(node);
    }
    const Floats& beliefs = states_[index].beliefs;
    return Floats(beliefs.data() + space_.parts[index].padded_start_of(part.interior_count()),
                  beliefs.data() + beliefs.size());
  }));

  apply_momentum(regions.separator_index(), manner.momentum);
  Visitor separators(*this, regions.separator_index(), costs, manner.temperature);
  separators.go_forward(regions.separators().problem.node_count());
  separators.go_back(regions.separators().problem.node_count(),
                     rounding != nullptr ? &rounding->back() : nullptr);

  regions.for_each_owned([&](std::size_t index) {
    const RegionProblem& part = regions.parts()[index];
    const DensePart& dense = space_.parts[index];
    Visitor visitor(*this, index, states_[index].own_costs, manner.temperature);
    NodeId node = part.interior_count();
    for (const NodeId separator : part.boundary) {
      std::copy_n(separators.belief_of(separator), dense.strategy_count(node),
                  visitor.belief_of(node));
      visitor.send(node, dense.arcs_to_earlier(node));
      ++node;
    }
    if (rounding != nullptr) regions.copy_boundary(index, *rounding);
    visitor.go_back(part.interior_count(), rounding != nullptr ? &(*rounding)[index] : nullptr);
  });
}

Assignment Relaxation::sweep_and_round() {
  Assignment rounding;
  for (const RegionProblem& part : space_.regions.parts())
    rounding.emplace_back(part.problem.node_count());
  pass_messages({}, &rounding);
  return rounding;
}

}  // namespace shardwright
