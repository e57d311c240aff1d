#include "search/walker.h"

#include <array>

#include "search/portable_math.h"
#include "search/selection.h"
#include "search/star_elimination.h"

// The numbers here were chosen by trial on contest problems and transformers. No result's truth
// depends on them.
namespace shardwright {
namespace {

constexpr int kStepsPerRound = 3;
constexpr double kLastWidth = 0.01;
// How far one overflow may tilt the prices of one proposal, as an exponent.
constexpr double kLargestTilt = 1.5;

}  // namespace

Walker::Walker(const SearchSpace& space, std::size_t number, Strategy widest_shortlist)
    : space_(space),
      number_(number),
      widest_shortlist_(widest_shortlist),
      guide_(space, number % 2 == 0 ? 0.1 : 0.03),
      prices_(guide_.prices()) {}

void Walker::advance(Incumbent& incumbent, const Random& round_random) {
  Random own = round_random.derive(number_);
  if (!incumbent.plan() && number_ % 2 == 0) return seek_first_plan(incumbent, own);

  // All walkers prune alike, so that they finish the round at about the same time.
  Random common = round_random;
  guide_.settle(incumbent.plan().has_value());
  for (int step = 0; step < kStepsPerRound; ++step) {
    if (walk_.steps_taken == walk_.length) start_walk(incumbent, own);
    take_step(incumbent, draw_pruning(common), own);
  }
  if (incumbent.plan()) polish(incumbent, draw_pruning(common), own);
}

// Makes memory dearer and dearer. If nothing fits, that tends to drive the bound past every cost.
void Walker::seek_first_plan(Incumbent& incumbent, Random& random) {
  prices_.scale(8);
  const Pruning pruning{.width = std::min<Strategy>(widest_shortlist_, 8), .noise = 1};
  for (int step = 0; step < kStepsPerRound && !incumbent.plan(); ++step) {
    prices_.scale(2);
    guide_.look_at(prices_);
    const PricedCosts& costs = guide_.relaxation().costs();
    choice_ = evaluate_choice(
        space_, propose(costs, std::array{&guide_.rounding().strategies}, pruning, random));
    incumbent.combine_with(choice_, costs.prices);
    prices_.adjust(choice_.excess, kLastWidth, kLargestTilt);
  }
}

void Walker::start_walk(const Incumbent& incumbent, Random& random) {
  choice_ = incumbent.plan() && random.chance(0.3) ? *incumbent.plan() : guide_.rounding();
  prices_ = guide_.prices();
  prices_.scale(random.log_uniform(0.5, 2));
  // The first walks are short, since the guide is still changing fast.
  const auto length = static_cast<int>(random.log_uniform(8, 40));
  walk_ = {.length = std::min(length, 2 * walk_.length + kStepsPerRound),
           .first_width = random.log_uniform(0.05, 0.3)};
}

// A step of the method of multipliers, with an exponential penalty.
void Walker::take_step(Incumbent& incumbent, Pruning pruning, Random& random) {
  if (walk_.steps_taken == 0) pruning.free_share = 1;  // A rounding needs repair everywhere.
  const double progress = static_cast<double>(walk_.steps_taken++) / walk_.length;
  const double width = walk_.first_width * portable::pow(kLastWidth / walk_.first_width, progress);
  Multipliers slopes = prices_;
  slopes.adjust(choice_.excess, width, kLargestTilt);
  const PricedCosts costs(space_, Prices(slopes.per_step()));

  std::vector<const Assignment*> favourites{&choice_.strategies};
  if (incumbent.plan() && random.chance(0.5)) favourites.push_back(&incumbent.plan()->strategies);
  if (random.chance(0.5)) favourites.push_back(&guide_.rounding().strategies);
  const Assignment proposal = propose(costs, favourites, pruning, random);
  const Difference difference(space_.regions, choice_.strategies, proposal);
  difference.apply(
      select_by_penalty(difference.pieces(), slopes.per_step(), width * space_.limit_bytes()),
      choice_);

  constexpr double kLargestMove = 0.3;
  prices_.adjust(choice_.excess, width, kLargestMove);
  incumbent.combine_with(choice_, costs.prices);
}

// Looks around the best plan, at prices that follow where it is full.
void Walker::polish(Incumbent& incumbent, const Pruning& pruning, Random& random) {
  const Choice& plan = *incumbent.plan();
  Multipliers slopes = random.chance(0.5) ? prices_ : guide_.prices();
  slopes.adjust(plan.excess, random.log_uniform(0.003, 0.1), kLargestTilt);
  slopes.scale(random.log_uniform(0.3, 1.5));
  const PricedCosts costs(space_, Prices(slopes.per_step()));
  const std::array<const Assignment*, 2> favourites{&plan.strategies, &choice_.strategies};
  incumbent.take_from(propose(costs, favourites, pruning, random), costs.prices);
}

Pruning Walker::draw_pruning(Random& random) const {
  // Narrow shortlists are quick, and wide ones reach what those never do.
  const double widest = random.chance(0.15) ? 32 : 8;
  Pruning pruning;
  pruning.width = std::min(widest_shortlist_, static_cast<Strategy>(random.log_uniform(3, widest)));
  pruning.noise = random.log_uniform(0.3, 30);
  // Held nodes break a change into pieces, or identical layers would move all or nothing.
  if (random.chance(0.6)) {
    pruning.free_share = random.log_uniform(0.3, 0.95);
    pruning.free_run_length = random.log_uniform(1, 300);
  }
  return pruning;
}

Assignment Walker::propose(const PricedCosts& costs, std::span<const Assignment* const> favourites,
                           const Pruning& pruning, Random& random) {
  constexpr std::size_t kTableLimit = 2000;
  const std::vector<Shortlist> shortlists =
      prune(space_, guide_.relaxation(), costs, favourites, pruning, Random(random.next()));
  Proposal proposal =
      eliminate_stars(space_, costs, shortlists, kTableLimit, Random(random.next()));
  exact_bound_ = std::max(exact_bound_, proposal.lower_bound.value_or(0));
  return std::move(proposal.strategies);
}

}  // namespace shardwright
