#include "search/tree/splitting.h"

#include <array>
#include <cmath>
#include <functional>

#include "search/tree/coupling.h"

namespace shardwright {
namespace {

// The relaxation is loose in two ways, and each has a branching rule. It may meet the memory limit
// by mixing a node's small strategies with its large ones: `memory` separates those. And it may let
// a hub take different strategies towards different neighbours: `hub` separates the hub's most
// frequent strategy from its others.
enum class BranchingRule : std::uint8_t { memory, hub };

// A way to divide one node's strategies between two children, with each child's lower bound.
struct Split {
  double score = 0;  // Zero if there is no split.
  RegionId part = 0;
  NodeId node = 0;
  std::vector<std::uint8_t> sides;  // The child, 0 or 1, that gets each strategy.
  std::array<double, 2> bounds{kInfinity, kInfinity};

  static auto fields(auto& self) {
    return std::tie(self.score, self.part, self.node, self.sides, self.bounds);
  }
};

// One rounding's choice for a node, or a strategy's marginal.
struct Vote {
  Strategy strategy = 0;
  double weight = 1;
};

// What is known of the relaxation's solution.
struct Poll {
  // Appends the votes on a node of a part.
  std::function<void(std::size_t index, NodeId node, std::vector<Vote>& votes)> collect;
  std::vector<double> coupling;  // By node, for a smoothed relaxation. Otherwise it is empty.
};

// Scores a node for branching, by how much the votes disagree on its remaining strategies.
class BranchingCandidate {
 public:
  BranchingCandidate(const Branch& branch, const Relaxation& relaxation, const Poll& poll,
                     std::size_t index)
      : branch_(branch),
        relaxation_(relaxation),
        poll_(poll),
        index_(index),
        part_(relaxation.space().parts[index]) {}

  // Makes `node` the one that score() and split() are about. Returns whether it has at least two
  // strategies left.
  bool look_at(NodeId node) {
    node_ = node;
    remaining_.clear();
    for (Strategy strategy = 0; strategy < part_.strategy_count(node); ++strategy) {
      if (is_remaining(strategy)) remaining_.push_back(strategy);
    }
    if (remaining_.size() < 2) return false;
    votes_.clear();
    poll_.collect(index_, node, votes_);
    std::erase_if(votes_, [&](const Vote& vote) { return !is_remaining(vote.strategy); });
    if (votes_.empty()) votes_.push_back({remaining_.front()});
    const auto frequency = [&](const Vote& vote) {
      return mean([&](Strategy one) { return one == vote.strategy ? 1 : 0; });
    };
    most_frequent_ = std::ranges::max(votes_, {}, frequency).strategy;
    return true;
  }

  // The higher, the better the node is to branch on. It is always above zero.
  double score(BranchingRule rule) const {
    const Degree degree = relaxation_.space().degrees[index_][node_];
    const double edges = 1.0 + degree.earlier + degree.later;
    const double disagreement =
        1e-4 + mean([&](Strategy one) { return one == most_frequent_ ? 0 : 1; });
    if (rule == BranchingRule::hub) {
      if (poll_.coupling.empty()) return edges * disagreement;
      return poll_.coupling[node_] + 1e-9 * edges * disagreement;
    }
    return std::sqrt(edges) * (spread_of_charges() + negligible_charge() * disagreement);
  }

  // Child 0 gets the most frequent strategy and, under the memory rule, all others on the same side
  // of the mean charge. If that would not divide the strategies, the hub rule is used.
  Split split(BranchingRule rule, const std::vector<double>& bounds) const {
    Split split{score(rule), relaxation_.space().regions.parts()[index_].id, node_,
                std::vector<std::uint8_t>(part_.strategy_count(node_), 1)};
    const double middle = mean_charge();
    const auto is_like_most_frequent = [&](Strategy one) {
      return (charge_of(one) <= middle) == (charge_of(most_frequent_) <= middle);
    };
    const bool by_memory = rule == BranchingRule::memory &&
                           spread_of_charges() > negligible_charge() &&
                           !std::ranges::all_of(remaining_, is_like_most_frequent);
    for (const Strategy strategy : remaining_) {
      if (by_memory ? is_like_most_frequent(strategy) : strategy == most_frequent_)
        split.sides[strategy] = 0;
      double& bound = split.bounds[split.sides[strategy]];
      bound = std::min(bound, bounds[part_.first_of(node_) + strategy]);
    }
    return split;
  }

 private:
  bool is_remaining(Strategy strategy) const {
    return branch_.allowed.contains(index_, part_.first_of(node_) + strategy) &&
           relaxation_.belief_of(index_, node_)[strategy] != kInfinity;
  }

  // A strategy's charge is what it pays for its memory at the relaxation's prices.
  double charge_of(Strategy strategy) const {
    double charge = 0;
    for (const MemoryTerm& term : part_.node_memory_of(node_)) {
      const Bytes bytes = part_.problem().tables[term.bytes][strategy];
      charge += relaxation_.prices().of(term) * static_cast<double>(bytes);
    }
    return charge;
  }
  double negligible_charge() const { return 1e-7 * (branch_.lower_bound + 1); }

  // The mean of `value_of` over the votes.
  double mean(const auto& value_of) const {
    double total = 0;
    double weight = 0;
    for (const Vote& vote : votes_) {
      total += vote.weight * value_of(vote.strategy);
      weight += vote.weight;
    }
    return total / weight;
  }
  double mean_charge() const {
    return mean([&](Strategy one) { return charge_of(one); });
  }
  double spread_of_charges() const {
    const double middle = mean_charge();
    return mean([&](Strategy one) { return std::abs(charge_of(one) - middle); });
  }

  const Branch& branch_;
  const Relaxation& relaxation_;
  const Poll& poll_;
  std::size_t index_;
  const DensePart& part_;
  NodeId node_ = 0;
  std::vector<Strategy> remaining_;
  std::vector<Vote> votes_;
  Strategy most_frequent_ = 0;
};

Branch child_of(const Branch& branch, const SearchSpace& space, const Split& split,
                std::uint8_t side) {
  Branch child = branch;
  child.lower_bound = std::max(branch.lower_bound, split.bounds[side]);
  ++child.depth;
  for (std::size_t index = 0; index < space.parts.size(); ++index) {
    if (space.regions.parts()[index].id != split.part) continue;
    const std::size_t first = space.parts[index].first_of(split.node);
    for (std::size_t strategy = 0; strategy < split.sides.size(); ++strategy) {
      if (split.sides[strategy] != side) child.allowed.erase(index, first + strategy);
    }
  }
  return child;
}

std::vector<Branch> split_by_rule(const Branch& branch, const Relaxation& relaxation,
                                  const Poll& poll, const StrategyValues& bounds,
                                  BranchingRule rule) {
  const SearchSpace& space = relaxation.space();
  const Regions& regions = space.regions;
  const auto best_of = [&](std::size_t index, NodeId node_count) {
    BranchingCandidate candidate(branch, relaxation, poll, index);
    Split best;
    for (NodeId node = 0; node < node_count; ++node) {
      if (candidate.look_at(node) && candidate.score(rule) > best.score) {
        best = candidate.split(rule, bounds[index]);
      }
    }
    return best;
  };
  std::vector<Split> splits = regions.gather(
      [&](std::size_t index) { return best_of(index, regions.parts()[index].interior_count()); });
  splits.push_back(best_of(regions.separator_index(), regions.separators().problem.node_count()));
  const Split& best = *std::ranges::max_element(splits, {}, &Split::score);
  if (best.score == 0) return {};
  return {child_of(branch, space, best, 0), child_of(branch, space, best, 1)};
}

}  // namespace

std::vector<Branch> split_branch(const Branch& branch, const Relaxation& relaxation,
                                 std::span<const Assignment> roundings,
                                 const StrategyValues& bounds, Random random) {
  const auto collect = [&](std::size_t index, NodeId node, std::vector<Vote>& votes) {
    for (const Assignment& rounding : roundings) votes.push_back({rounding[index][node]});
  };
  const BranchingRule rule = random.chance(0.25) ? BranchingRule::hub : BranchingRule::memory;
  return split_by_rule(branch, relaxation, {collect, {}}, bounds, rule);
}

std::vector<Branch> split_by_marginals(const Branch& branch, const Relaxation& relaxation,
                                       const StrategyValues& marginals,
                                       const StrategyValues& bounds, double gap) {
  const auto collect = [&](std::size_t index, NodeId node, std::vector<Vote>& votes) {
    const DensePart& part = relaxation.space().parts[index];
    for (Strategy strategy = 0; strategy < part.strategy_count(node); ++strategy) {
      const double marginal = marginals[index][part.first_of(node) + strategy];
      if (marginal > 0) votes.push_back({strategy, marginal});
    }
  };
  // Either rule alone leaves a gap that only the other closes, so they take turns.
  const BranchingRule rule = branch.depth % 2 == 1 ? BranchingRule::hub : BranchingRule::memory;
  const Poll poll{collect,
                  coupling_by_node(relaxation.space().parts.front(), marginals.front(), gap)};
  return split_by_rule(branch, relaxation, poll, bounds, rule);
}

}  // namespace shardwright
