#include "search/walker.h"

#include <fmt/format.h>

#include "search/selection.h"
#include "search/star_elimination.h"
#include "search/tune.h"

namespace shardwright {
namespace {

double bound_without_limit(Relaxation& relaxation) {
  constexpr int kSweeps = 5;
  for (int i = 0; i < kSweeps; ++i) relaxation.sweep();
  return std::max(0.0, relaxation.lower_bound());
}

}  // namespace

Walker::Walker(const SearchSpace& space, std::size_t number, Strategy widest_shortlist)
    : space_(space),
      number_(number),
      widest_shortlist_(widest_shortlist),
      memory_scale_(static_cast<double>(space.regions.separators().problem.memory_limit) + 1),
      relaxation_(space),
      lower_bound_(bound_without_limit(relaxation_)),
      bound_prices_(space.headroom.size(), (lower_bound_ + 1) / memory_scale_, 1),
      choice_prices_(bound_prices_) {}

void Walker::advance(Incumbent& incumbent, const Random& round_random) {
  const Random own = round_random.derive(number_);
  if (!incumbent.plan() && number_ % 2 == 0) return seek_first_plan(incumbent, own);
  Choice rounding = relax(incumbent.plan().has_value());
  lower_bound_ = std::max(lower_bound_, relaxation_.lower_bound());
  if (TUNE(log, 0))
    fmt::print(
        stderr, "B{} cost {:.6g} over {:.4f} price {:.4g} lb {:.6g} max {:.6g}\n", number_,
        double(rounding.cost), peak_of(rounding.excess) / memory_scale_,
        relaxation_.costs().prices.of(0, space_.headroom.size()) * memory_scale_ / lower_bound_,
        relaxation_.lower_bound(), lower_bound_);
  for (int step = 0; step < TUNE(steps, 3); ++step) {
    wander(rounding, incumbent, round_random.derive(100 + step), own.derive(100 + step));
  }
  for (int step = 0; step < TUNE(polish, 1) && incumbent.plan(); ++step) {
    polish(incumbent, round_random.derive(200 + step), own.derive(200 + step));
  }
}

// Makes memory dearer each time. If nothing fits, that drives the bound past every cost.
void Walker::seek_first_plan(Incumbent& incumbent, const Random& random) {
  choice_prices_.scale(TUNE(dear, 8));
  for (int step = 0; step < 3 && !incumbent.plan(); ++step) {
    choice_prices_.scale(2);
    relaxation_.set_prices(Prices(choice_prices_.per_step()));
    for (int i = 0; i < 3; ++i) relaxation_.sweep();
    const Assignment rounding = relaxation_.sweep_and_round();
    Pruning pruning{std::min<Strategy>(widest_shortlist_, 8), 1};
    choice_ = evaluate_choice(
        space_, propose(relaxation_.costs(), std::array{&rounding}, pruning, random.derive(step)));
    incumbent.combine_with(choice_, relaxation_.costs().prices);
    choice_prices_.adjust(choice_.excess, memory_scale_ * 0.01, 1.5);
  }
  lower_bound_ = std::max(lower_bound_, relaxation_.lower_bound());
  if (incumbent.plan() && TUNE(reset, 1)) relaxation_.forget();
}

Choice Walker::relax(bool has_plan) {
  Choice rounding;
  for (int update = 0; update < TUNE(bsteps, 2); ++update) {
    relaxation_.set_prices(Prices(bound_prices_.per_step()));
    for (int i = 1; i < TUNE(bsweeps, 3); ++i) relaxation_.sweep();
    rounding = evaluate_choice(space_, relaxation_.sweep_and_round());
    if (has_plan) ++settling_steps_;
    const double shrink = std::pow(1 + settling_steps_ / TUNE(bdecay, 10), -TUNE(bpow, 0.7));
    const double width = number_ % 2 == 0 ? TUNE(bwidth, 0.1) : TUNE(bwidth1, 0.03);
    bound_prices_.adjust(rounding.excess, memory_scale_ * width / shrink,
                         TUNE(bmove, 0.7) * shrink);
  }
  return rounding;
}

Pruning Walker::draw_pruning(double chance_of_subset, Random& random) const {
  Pruning pruning;
  pruning.width =
      std::min<Strategy>(widest_shortlist_, random.log_uniform(TUNE(minw, 3), TUNE(maxw, 16)));
  pruning.noise = random.log_uniform(TUNE(minnoise, 0.3), TUNE(maxnoise, 30));
  if (random.chance(chance_of_subset)) {
    pruning.free_share = random.log_uniform(TUNE(minfree, 0.3), 0.95);
    pruning.free_run_length = random.log_uniform(1, TUNE(maxrun, 300));
  }
  return pruning;
}

Assignment Walker::propose(const PricedCosts& costs, std::span<const Assignment* const> favourites,
                           const Pruning& pruning, const Random& random) {
  const std::vector<Shortlist> shortlists =
      prune(space_, relaxation_, costs, favourites, pruning, random.derive(1));
  Proposal proposal = eliminate_stars(space_, costs, shortlists, TUNE(cap, 2000), random.derive(2));
  lower_bound_ = std::max(lower_bound_, proposal.lower_bound.value_or(0));
  return std::move(proposal.strategies);
}

void Walker::wander(const Choice& rounding, Incumbent& incumbent, Random common, Random own) {
  if (steps_taken_ == walk_length_) {
    const bool from_best = incumbent.plan() && own.chance(TUNE(frombest, 0.3));
    choice_ = from_best ? *incumbent.plan() : rounding;
    choice_prices_ = bound_prices_;
    if (incumbent.plan())
      choice_prices_.scale(own.log_uniform(1 / TUNE(kick, 1.3), TUNE(kick, 1.3)));
    walk_length_ = incumbent.plan()
                       ? std::min<int>(2 * walk_length_ + 3,
                                       own.log_uniform(TUNE(minlen, 10), TUNE(maxlen, 40)))
                       : 3;
    first_width_ = own.log_uniform(TUNE(w0a, 0.05), TUNE(w0b, 0.3));
    steps_taken_ = 0;
  }
  const double progress = double(steps_taken_++) / walk_length_;
  const double width =
      memory_scale_ * first_width_ * std::pow(TUNE(w1, 0.01) / first_width_, progress);
  Multipliers slopes = choice_prices_;
  slopes.adjust(choice_.excess, width, TUNE(pmove, 1.5));
  std::vector<double> proposal_prices = slopes.per_step();
  const double jitter = own.log_uniform(1 / TUNE(jitter, 1.2), TUNE(jitter, 1.2));
  for (double& price : proposal_prices) price *= jitter;
  const PricedCosts costs(space_, Prices(proposal_prices));

  std::vector<const Assignment*> favourites{&choice_.strategies};
  if (incumbent.plan() && own.chance(TUNE(usebest, 0.5)))
    favourites.push_back(&incumbent.plan()->strategies);
  if (own.chance(TUNE(useround, 0.5))) favourites.push_back(&rounding.strategies);
  const Assignment proposal = propose(
      costs, favourites, draw_pruning(steps_taken_ == 1 ? 0 : TUNE(subset, 0.5), common), own);
  const Difference difference(space_.regions, choice_.strategies, proposal);
  difference.apply(select_by_penalty(difference.pieces(), slopes.per_step(), width), choice_);
  choice_prices_.adjust(choice_.excess, width / TUNE(eta, 0.3), TUNE(move, 0.2));
  incumbent.combine_with(choice_, costs.prices);
  if (TUNE(log, 0))
    fmt::print(stderr, " w{} {}/{} cost {:.7g} over {:.4f} price {:.4g} pieces {} best {:.8g}\n",
               number_, steps_taken_, walk_length_, double(choice_.cost),
               peak_of(choice_.excess) / memory_scale_,
               costs.prices.of(0, space_.headroom.size()) * memory_scale_ / lower_bound_,
               difference.pieces().size(), incumbent.plan() ? double(incumbent.plan()->cost) : 0);
}

void Walker::polish(Incumbent& incumbent, Random common, Random own) {
  const Choice& plan = *incumbent.plan();
  Multipliers slopes = own.chance(TUNE(pown, 0.5)) ? choice_prices_ : bound_prices_;
  slopes.adjust(plan.excess, memory_scale_ * own.log_uniform(TUNE(pw0, 0.003), TUNE(pw1, 0.1)),
                TUNE(pmove, 1.5));
  slopes.scale(own.log_uniform(TUNE(plow, 0.3), TUNE(phigh, 1.5)));
  const PricedCosts costs(space_, Prices(slopes.per_step()));
  const std::vector<const Assignment*> favourites{&plan.strategies, &choice_.strategies};
  incumbent.take_from(propose(costs, favourites, draw_pruning(TUNE(psubset, 0.8), common), own),
                      costs.prices);
  if (TUNE(log, 0))
    fmt::print(stderr, " p{} best {:.8g}\n", number_, double(incumbent.plan()->cost));
}

}  // namespace shardwright
