#include "search/branch.h"

#include <cmath>
#include <numeric>
#include <optional>

#include "search/choice.h"
#include "search/headroom.h"
#include "search/multipliers.h"
#include "search/portable_math.h"
#include "search/presolve.h"
#include "search/relaxation.h"
#include "search/round_down.h"

namespace shardwright {
namespace {

constexpr std::size_t kWordBits = 64;

std::vector<std::uint64_t> to_bits(const Problem& problem, const Domains& domains) {
  std::vector<std::uint64_t> bits;
  std::size_t first = 0;
  for (NodeId node = 0; node < problem.node_count(); first += problem.strategy_count(node++)) {
    bits.resize((first + problem.strategy_count(node)) / kWordBits + 1);
    for (const Strategy strategy : domains[node]) {
      bits[(first + strategy) / kWordBits] |= std::uint64_t{1} << (first + strategy) % kWordBits;
    }
  }
  return bits;
}

Domains from_bits(const Problem& problem, const std::vector<std::uint64_t>& bits) {
  Domains domains(problem.node_count());
  std::size_t bit = 0;
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    for (Strategy strategy = 0; strategy < problem.strategy_count(node); ++strategy, ++bit) {
      if ((bits[bit / kWordBits] >> bit % kWordBits & 1) != 0) domains[node].push_back(strategy);
    }
  }
  return domains;
}

// Works on a copy of the problem that has only the branch's strategies and the steps that matter.
// "Local" numbers are that copy's.
class Explorer {
 public:
  Explorer(const Problem& problem, Profile headroom, const Branch& branch, WideCost cutoff)
      : problem_(problem),
        cutoff_(cutoff),
        lower_bound_(branch.lower_bound),
        domains_(from_bits(problem, branch.strategies)),
        regions_(StoredProblem(restrict_to(problem, domains_)), 1, Communicator()),
        headroom_(std::move(headroom)),
        steps_(tighten_memory(regions_, headroom_)),
        space_(regions_, headroom_),
        relaxation_(space_),
        prices_(space_, static_cast<double>(branch.lower_bound)) {
    std::vector<NodeId> local(problem.node_count());
    std::iota(local.begin(), local.end(), 0);
    local_nodes_ = regions_.collect({local, {}});
    if (!branch.prices.empty()) {
      std::vector<double> inherited;
      for (const Step step : steps_) inherited.push_back(branch.prices[step]);
      prices_.assign(std::move(inherited));
    }
  }

  Exploration run() {
    if (is_overdrawn(headroom_)) return {};
    raise_bound();
    if (lower_bound_ < cutoff_) split();
    return std::move(result_);
  }

 private:
  // The strategies of `node` for which `goes_first` holds form one child, and the others the other.
  struct Split {
    NodeId node = 0;
    std::vector<bool> goes_first;  // By local strategy.
  };

  // Many sweeps for each branch pay: they shrink the tree by more than they cost.
  void raise_bound() {
    constexpr int kFirstSweeps = 12;
    constexpr int kMoves = 20;
    constexpr int kSweepsPerMove = 3;
    constexpr double kFirstWidth = 0.05;
    constexpr double kFirstMove = 0.4;
    constexpr double kSlowing = 0.88;
    for (int move = 0; move < kMoves && lower_bound_ < cutoff_; ++move) {
      relaxation_.set_prices(Prices(prices_.per_step()));
      for (int i = 1; i < (move == 0 ? kFirstSweeps : kSweepsPerMove); ++i) relaxation_.sweep();
      const Choice rounding = evaluate_choice(space_, relaxation_.sweep_and_round());
      lower_bound_ = std::max(lower_bound_, to_cost_bound(relaxation_.lower_bound()));
      if (rounding.is_plan() && rounding.cost < cutoff_) keep_plan(rounding);
      const double pace = portable::pow(kSlowing, move);
      prices_.adjust(rounding.excess, kFirstWidth / pace, kFirstMove * pace);
      roundings_.push_back(rounding.strategies.front());
    }
  }

  void keep_plan(const Choice& plan) {
    cutoff_ = plan.cost;
    result_.plan.clear();
    for (NodeId node = 0; node < problem_.node_count(); ++node) {
      result_.plan.push_back(domains_[node][plan.strategies.front()[local_nodes_[node]]]);
    }
  }

  // What each local strategy of a node pays for its memory.
  std::vector<double> memory_charges(NodeId node) const {
    const DensePart& part = space_.parts.front();
    const double* priced = &relaxation_.costs().nodes.front()[part.start_of(local_nodes_[node])];
    std::vector<double> charges;
    for (const Cost cost : part.problem().costs_of(local_nodes_[node])) {
      charges.push_back(cost == kForbidden ? 0
                                           : priced[charges.size()] - static_cast<double>(cost));
    }
    return charges;
  }

  // The relaxation meets the limit by mixing small and large strategies, and roundings waver
  // between the two. This parts them at the node where that matters most.
  std::optional<Split> split_by_memory() const {
    std::optional<Split> best;
    constexpr double kLeastShareOfGap = 0.001;
    double widest = kLeastShareOfGap * static_cast<double>(cutoff_ - lower_bound_);
    const auto count = static_cast<double>(roundings_.size());
    for (NodeId node = 0; node < problem_.node_count(); ++node) {
      const std::vector<double> charges = memory_charges(node);
      double mean = 0;
      double spread = 0;
      for (const auto& rounding : roundings_) mean += charges[rounding[local_nodes_[node]]] / count;
      for (const auto& rounding : roundings_) {
        spread += std::abs(charges[rounding[local_nodes_[node]]] - mean) / count;
      }
      const auto range = std::ranges::minmax(charges);
      if (spread <= widest || mean < range.min || mean >= range.max) continue;
      widest = spread;
      best = {node, {}};
      for (const double charge : charges) best->goes_first.push_back(charge <= mean);
    }
    return best;
  }

  // Otherwise the gap comes from cycles. This decides a busy node: its rounded strategy, or
  // another.
  std::optional<Split> split_by_degree() const {
    const DensePart& part = space_.parts.front();
    std::optional<Split> best;
    std::size_t highest = 0;
    for (NodeId node = 0; node < problem_.node_count(); ++node) {
      const NodeId local = local_nodes_[node];
      const std::size_t degree =
          1 + part.arcs_to_earlier(local).size() + part.arcs_to_later(local).size();
      if (domains_[node].size() == 1 || degree <= highest) continue;
      highest = degree;
      best = {node, std::vector<bool>(domains_[node].size())};
      best->goes_first[roundings_.back()[local]] = true;
    }
    return best;
  }

  // With nothing left to split, the branch is one choice, which the roundings have tried.
  void split() {
    std::optional<Split> split = split_by_memory();
    if (!split) split = split_by_degree();
    if (!split) return;
    const Values bounds = relaxation_.bound_by_strategy();
    for (const bool side : {true, false}) add_child(*split, side, bounds);
  }

  void add_child(const Split& split, bool side, const Values& bounds) {
    Branch child{lower_bound_, {}, std::vector<float>(problem_.step_count)};
    Domains domains(problem_.node_count());
    for (NodeId node = 0; node < problem_.node_count(); ++node) {
      Cost least = kLargestCost;
      for (Strategy local = 0; local < domains_[node].size(); ++local) {
        const double bound = bounds[space_.parts.front().start_of(local_nodes_[node]) + local];
        if (bound == kInfinity || to_cost_bound(bound) >= cutoff_) continue;
        if (node == split.node && split.goes_first[local] != side) continue;
        domains[node].push_back(domains_[node][local]);
        least = std::min(least, to_cost_bound(bound));
      }
      if (domains[node].empty()) return;
      child.lower_bound = std::max(child.lower_bound, least);
    }
    child.strategies = to_bits(problem_, domains);
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      child.prices[steps_[i]] = static_cast<float>(prices_.per_step()[i]);
    }
    result_.children.push_back(std::move(child));
  }

  const Problem& problem_;
  WideCost cutoff_;
  Cost lower_bound_;
  Domains domains_;
  Regions regions_;
  Profile headroom_;
  std::vector<Step> steps_;  // The problem's step for each local one.
  SearchSpace space_;
  Relaxation relaxation_;
  Multipliers prices_;
  std::vector<NodeId> local_nodes_;
  std::vector<std::vector<Strategy>> roundings_;
  Exploration result_;
};

}  // namespace

Branch root_branch(const Problem& problem, Cost lower_bound) {
  return {lower_bound, to_bits(problem, all_strategies(problem)), {}};
}

Exploration explore(const Problem& problem, const Profile& headroom, const Branch& branch,
                    WideCost cutoff) {
  return Explorer(problem, headroom, branch, cutoff).run();
}

}  // namespace shardwright
