#include "search/tree/splitting.h"

#include <array>
#include <cmath>

namespace shardwright {
namespace {

// The relaxation is loose in two ways, and each has a branching rule. It may meet the memory limit
// by mixing a node's small strategies with its large ones: `memory` separates those. And it may let
// a hub take different strategies towards different neighbours: `hub` separates the hub's most
// frequent strategy from its others.
enum class Aim : std::uint8_t { memory, hub };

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

// Scores a node for branching, by how much the roundings disagree on its remaining strategies.
class Wavering {
 public:
  Wavering(const Branch& branch, const Relaxation& relaxation,
           std::span<const Assignment> roundings, std::size_t index)
      : branch_(branch),
        relaxation_(relaxation),
        roundings_(roundings),
        index_(index),
        part_(relaxation.space().parts[index]) {}

  // Moves to a node. Returns whether it has at least two strategies left.
  bool look_at(NodeId node) {
    node_ = node;
    left_.clear();
    for (Strategy strategy = 0; strategy < part_.strategy_count(node); ++strategy) {
      if (is_left(strategy)) left_.push_back(strategy);
    }
    if (left_.size() < 2) return false;
    rounded_.clear();
    for (const Assignment& rounding : roundings_) {
      if (is_left(rounding[index_][node])) rounded_.push_back(rounding[index_][node]);
    }
    if (rounded_.empty()) rounded_.push_back(left_.front());
    usual_ = std::ranges::max(rounded_, {},
                              [&](Strategy one) { return std::ranges::count(rounded_, one); });
    return true;
  }

  // The higher, the better the node is to branch on. It is always above zero.
  double score(Aim aim) const {
    const Degree degree = relaxation_.space().degrees[index_][node_];
    const double edges = 1.0 + degree.earlier + degree.later;
    const double dissent = 1e-4 + mean([&](Strategy one) { return one == usual_ ? 0 : 1; });
    if (aim == Aim::hub) return edges * dissent;
    return std::sqrt(edges) * (spread_of_charges() + negligible_charge() * dissent);
  }

  Split split(Aim aim, const std::vector<double>& bounds) const {
    Split split{score(aim), relaxation_.space().regions.parts()[index_].id, node_,
                std::vector<std::uint8_t>(part_.strategy_count(node_), 1)};
    const double middle = mean_charge();
    const auto is_like_usual = [&](Strategy one) {
      return (charge_of(one) <= middle) == (charge_of(usual_) <= middle);
    };
    const bool by_memory = aim == Aim::memory && spread_of_charges() > negligible_charge() &&
                           !std::ranges::all_of(left_, is_like_usual);
    for (const Strategy strategy : left_) {
      if (by_memory ? is_like_usual(strategy) : strategy == usual_) split.sides[strategy] = 0;
      double& bound = split.bounds[split.sides[strategy]];
      bound = std::min(bound, bounds[part_.first_of(node_) + strategy]);
    }
    return split;
  }

 private:
  bool is_left(Strategy strategy) const {
    return branch_.allowed.contains(index_, part_.first_of(node_) + strategy) &&
           relaxation_.belief_of(index_, node_)[strategy] != kInfinity;
  }

  // What a strategy pays for its memory at the relaxation's prices.
  double charge_of(Strategy strategy) const {
    double charge = 0;
    for (const MemoryTerm& term : part_.node_memory_of(node_)) {
      const Bytes bytes = part_.problem().tables[term.bytes][strategy];
      charge += relaxation_.prices().of(term) * static_cast<double>(bytes);
    }
    return charge;
  }
  double negligible_charge() const { return 1e-7 * (branch_.lower_bound + 1); }

  double mean(const auto& value_of) const {
    double total = 0;
    for (const Strategy strategy : rounded_) total += value_of(strategy);
    return total / static_cast<double>(rounded_.size());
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
  std::span<const Assignment> roundings_;
  std::size_t index_;
  const DensePart& part_;
  NodeId node_ = 0;
  std::vector<Strategy> left_;
  std::vector<Strategy> rounded_;
  Strategy usual_ = 0;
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

}  // namespace

std::vector<Branch> split_branch(const Branch& branch, const Relaxation& relaxation,
                                 std::span<const Assignment> roundings,
                                 const StrategyValues& bounds, Random random) {
  const SearchSpace& space = relaxation.space();
  const Regions& regions = space.regions;
  const Aim aim = random.chance(0.25) ? Aim::hub : Aim::memory;
  const auto best_of = [&](std::size_t index, NodeId node_count) {
    Wavering wavering(branch, relaxation, roundings, index);
    Split best;
    for (NodeId node = 0; node < node_count; ++node) {
      if (wavering.look_at(node) && wavering.score(aim) > best.score) {
        best = wavering.split(aim, bounds[index]);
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

}  // namespace shardwright
