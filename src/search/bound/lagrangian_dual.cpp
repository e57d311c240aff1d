#include "search/bound/lagrangian_dual.h"

#include <cmath>

#include "search/bound/dual_bound.h"
#include "search/simd/portable_math.h"
#include "search/tree/narrowing.h"
#include "search/tree/splitting.h"

// The constants in this file were tuned on contest problems and transformers. They affect speed and
// the quality of plans, but never the validity of a bound.
namespace shardwright {
namespace {

constexpr int kSweepsPerUpdate = 3;
constexpr int kUpdatesPerRound = 3;
constexpr std::size_t kRoundingsKept = 9;

// A bound has stalled if the last `rounds` rounds closed no more than `share_of_gap` of the gap.
struct StallRule {
  std::size_t rounds = 0;
  double share_of_gap = 0;
};

// The root gets more rounds before it is split, since every branch inherits its bound.
StallRule stall_rule_at(const Branch& branch) {
  return branch.depth == 0 ? StallRule{10, 0.01} : StallRule{4, 0.05};
}

// Collective.
bool edges_hold_memory(const SearchSpace& space) {
  return space.sum_over_parts(
             [&](std::size_t part) { return space.parts[part].problem().edge_memory.size(); }) > 0;
}

// As a scale for costs. It is never zero.
double gap_between(double bound, WideCost cutoff) {
  return std::max(static_cast<double>(cutoff) - std::max(bound, 0.0), 1.0);
}

template <class Value>
void remember(Value value, std::size_t count, std::vector<Value>& latest) {
  if (latest.size() == count) latest.erase(latest.begin());
  latest.push_back(std::move(value));
}

}  // namespace

LagrangianDual::LagrangianDual(const SearchSpace& space, double overflow_share)
    : space_(space),
      overflow_share_(overflow_share),
      relaxation_(space),
      branch_{.allowed = StrategySet(space), .start = {}},
      prices_(space, 0) {}

void LagrangianDual::start() {
  sweep_at(relaxation_.prices(), 2 * kSweepsPerUpdate);
  raise_bound(DualBound(relaxation_).lower_bound());
  prices_ = Multipliers(space_, lower_bound());
  if (rounding_.is_plan()) {
    prices_.scale(0);  // The rounding fits without prices, so the limit may not bind.
  } else if (edges_hold_memory(space_)) {
    start_with_one_price();
  }
}

// Wherever a time point has a price, sweeps must add up the memory tables of the edges that are
// live then, which is slow. So at first only the fullest time point is priced, and its price is
// lowered until the rounding overflows there.
void LagrangianDual::start_with_one_price() {
  constexpr int kMostTries = 4;
  constexpr double kFall = 0.2;
  const std::size_t fullest = std::ranges::max_element(rounding_.excess) - rounding_.excess.begin();
  if (fullest == rounding_.excess.size()) return;
  prices_.gather_on(fullest);
  for (int i = 0; i < kMostTries && !space_.is_out_of_time(); ++i) {
    prices_.scale(kFall);
    sweep_at(MemoryPrices(prices_.per_point()), kSweepsPerUpdate);
    if (rounding_.excess[fullest] > 0) return prices_.scale(1 / std::sqrt(kFall));
  }
}

void LagrangianDual::persist(const ArchiveGroup& group) {
  relaxation_.persist(group);
  branch_.persist(group / "branch", Need::optional);
  rounding_.persist(group / "rounding");
  prices_.persist(group);
  group.number("age", history_.age);
  // "drift" is this array's name in the checkpoint format.
  group.by_time_point("drift", history_.mean_excess, Need::optional);
  group.assignments("roundings", history_.roundings, kRoundingsKept);
  group.array("best_bounds", history_.best_bounds, stall_rule_at(branch_).rounds);
  if (group.newer_flag("is_smoothed", smoothed_.has_value())) {
    (smoothed_ ? *smoothed_ : smoothed_.emplace(space_)).persist(group / "smoothed");
  }
}

void LagrangianDual::enter(Branch branch, bool is_smoothed, Random random) {
  if (is_smoothed) smoothed_.emplace(space_).start(branch.start);
  relaxation_.set_messages(std::move(branch.start.messages));
  prices_.assign(std::move(branch.start.prices));
  branch_ = std::move(branch);
  drop_oversized_strategies(space_, branch_.allowed);
  // The step size is drawn at random, through the age: some branches need prices far from their
  // parent's, and others need them to stay close.
  history_ = {};
  history_.age = random.log_uniform(10, 300);
}

void LagrangianDual::sweep_at(MemoryPrices prices, int sweep_count) {
  relaxation_.set_costs(std::move(prices), branch_.allowed);
  for (int i = 1; i < sweep_count && !space_.is_out_of_time(); ++i) relaxation_.sweep();
  rounding_ = evaluate_assignment(space_, relaxation_.sweep_and_round());
}

void LagrangianDual::evaluate_at(const Multipliers& prices) {
  sweep_at(MemoryPrices(prices.per_point()), kSweepsPerUpdate);
  raise_bound(DualBound(relaxation_).lower_bound());
}

// Near the best prices, roundings alternate between too much memory and too little. The update
// follows their moving average, since reacting to each one would give the messages no time to
// converge.
void LagrangianDual::update_prices() {
  constexpr double kWeightOfLatest = 0.3;
  std::vector<double>& mean_excess = history_.mean_excess;
  if (mean_excess.empty()) mean_excess.assign(rounding_.excess.begin(), rounding_.excess.end());
  for (std::size_t point = 0; point < mean_excess.size(); ++point) {
    mean_excess[point] +=
        kWeightOfLatest * (static_cast<double>(rounding_.excess[point]) - mean_excess[point]);
  }
  constexpr double kFirstStep = 0.7;
  constexpr double kUpdatesToSlowDown = 10;
  constexpr double kSlowingPower = 0.7;
  const double step_size = portable::pow(1 + history_.age / kUpdatesToSlowDown, -kSlowingPower);
  prices_.adjust(mean_excess, overflow_share_ / step_size, kFirstStep * step_size);
}

void LagrangianDual::ascend_by_subgradients(bool has_plan) {
  for (int update = 0; update < kUpdatesPerRound; ++update) {
    sweep_at(MemoryPrices(prices_.per_point()), kSweepsPerUpdate);
    remember(rounding_.strategies, kRoundingsKept, history_.roundings);
    if (has_plan) ++history_.age;
    update_prices();
    if (space_.is_out_of_time()) break;
  }
}

// The plain sweeps take out what the smoothing costs the bound, and give the heuristic its
// rounding.
void LagrangianDual::ascend_smoothly(WideCost cutoff) {
  // Messages that lag behind the inherited bound get more heat, and so catch up faster.
  const std::vector<double>& best = history_.best_bounds;
  smoothed_->ascend(branch_.allowed,
                    gap_between(best.empty() ? lower_bound() : best.back(), cutoff));
  WarmStart start = smoothed_->warm_start();
  relaxation_.set_messages(std::move(start.messages));
  prices_.assign(std::move(start.prices));
  sweep_at(MemoryPrices(prices_.per_point()), 2 * kSweepsPerUpdate);
}

void LagrangianDual::ascend(bool has_plan, WideCost cutoff) {
  if (smoothed_) {
    ascend_smoothly(cutoff);
  } else {
    ascend_by_subgradients(has_plan);
  }
  const double bound = DualBound(relaxation_).lower_bound();
  raise_bound(bound);
  std::vector<double>& best = history_.best_bounds;
  remember(best.empty() ? bound : std::max(bound, best.back()), stall_rule_at(branch_).rounds,
           best);
}

bool LagrangianDual::has_stalled(WideCost cutoff) const {
  const StallRule rule = stall_rule_at(branch_);
  const std::vector<double>& best = history_.best_bounds;
  if (best.size() < rule.rounds) return false;
  // Without a plan the cutoff is far above any likely cost, so the gap is capped at the bound.
  const double gap = std::min(static_cast<double>(cutoff) - lower_bound(), lower_bound() + 1);
  return best.back() - best.front() <= rule.share_of_gap * std::max(gap, 0.0);
}

// Removes the strategies whose own bound reaches `cutoff`. Returns the bounds of all strategies.
StrategyValues LagrangianDual::drop_strategies(WideCost cutoff) {
  const DualBound dual_bound(relaxation_);
  StrategyValues bounds(space_.parts.size());
  space_.regions.for_each_part(
      [&](std::size_t part) { bounds[part] = dual_bound.bound_by_strategy(part); });
  drop_strategies_by_bound(bounds, cutoff, branch_.allowed);
  return bounds;
}

void LagrangianDual::fix_by_reduced_cost(WideCost cutoff) {
  drop_strategies(cutoff);
  sweep_at(relaxation_.prices(), 1);
}

std::vector<Branch> LagrangianDual::split(WideCost cutoff, Random random) {
  const StrategyValues bounds = drop_strategies(cutoff);
  std::vector<Branch> children =
      smoothed_ ? split_by_marginals(branch_, relaxation_, smoothed_->marginals(), bounds,
                                     gap_between(lower_bound(), cutoff))
                : split_branch(branch_, relaxation_, history_.roundings, bounds, random);
  // Without children the branch holds at most one assignment. One more sweep makes it the rounding.
  if (children.empty()) sweep_at(relaxation_.prices(), 1);
  return children;
}

WarmStart LagrangianDual::warm_start() const {
  if (smoothed_) return smoothed_->warm_start();
  return {relaxation_.messages(), prices_.per_point()};
}

}  // namespace shardwright
