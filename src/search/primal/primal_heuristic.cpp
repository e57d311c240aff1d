#include "search/primal/primal_heuristic.h"

#include <array>

#include "search/elimination/star_elimination.h"
#include "search/primal/selection.h"
#include "search/simd/portable_math.h"

// The numbers here were chosen by trial on contest problems and transformers. No result's truth
// depends on them.
namespace shardwright {
namespace {

constexpr double kLastWidth = 0.01;
// How far one overflow may tilt the prices of one proposal, as an exponent.
constexpr double kLargestTilt = 1.5;
constexpr Strategy kUsualShortlist = 8;
constexpr Strategy kLongShortlist = 32;
constexpr int kLongestWalk = 40;

}  // namespace

Scout::Scout(Guide& guide, Strategy widest_shortlist)
    : space_(guide.relaxation().space()),
      guide_(guide),
      widest_shortlist_(widest_shortlist),
      prices_(guide.prices()) {}

void Scout::start() {
  choice_ = guide_.rounding();
  prices_ = guide_.prices();
}

void Scout::persist(const Record& record) {
  record.number("walk_length", walk_.length);
  record.number("steps_taken", walk_.steps_taken);
  record.expect(
      walk_.steps_taken >= 0 && walk_.steps_taken <= walk_.length && walk_.length <= kLongestWalk,
      "walk_length");
  record.number("first_width", walk_.first_width);
  choice_.persist(record);
  prices_.persist(record);
}

void Scout::seek_first_plan(Incumbent& best, Random& random) {
  prices_.scale(4);
  guide_.look_at(prices_);
  choice_ = repair_rounding({.width = kUsualShortlist, .noise = 1}, best, random);
  prices_.adjust(choice_.excess, kLastWidth, kLargestTilt);
}

void Scout::exhaust(Incumbent& best, Random& random) {
  repair_rounding({.width = kLongShortlist}, best, random);
}

// At the prices of the guide's last sweep.
Choice Scout::repair_rounding(Pruning pruning, Incumbent& best, Random& random) {
  pruning.width = std::min(pruning.width, widest_shortlist_);
  const Prices& prices = guide_.relaxation().prices();
  Choice repaired = evaluate_choice(
      space_, propose(prices, std::array{&guide_.rounding().strategies}, pruning, random));
  best.combine_with(repaired, prices);
  return repaired;
}

void Scout::start_walk(const Incumbent& best, Random& random) {
  choice_ = best.plan() && random.chance(0.3) ? *best.plan() : guide_.rounding();
  prices_ = guide_.prices();
  prices_.scale(random.log_uniform(0.5, 2));
  // The first walks are short, since the guide is still changing fast.
  const auto length = static_cast<int>(random.log_uniform(8, kLongestWalk));
  walk_ = {.length = std::min(length, 2 * walk_.length + 2),
           .first_width = random.log_uniform(0.05, 0.3)};
}

// A step of the method of multipliers, with an exponential penalty.
void Scout::take_step(Incumbent& best, Pruning pruning, Random& random) {
  if (walk_.steps_taken == walk_.length) {
    start_walk(best, random);
    pruning.free_share = 1;  // A rounding needs repair everywhere.
  }
  const double progress = static_cast<double>(walk_.steps_taken++) / walk_.length;
  const double width = walk_.first_width * portable::pow(kLastWidth / walk_.first_width, progress);
  Multipliers slopes = prices_;
  slopes.adjust(choice_.excess, width, kLargestTilt);
  const Prices prices(slopes.per_step());

  std::vector<const Assignment*> favourites{&choice_.strategies};
  if (best.plan() && random.chance(0.5)) favourites.push_back(&best.plan()->strategies);
  if (random.chance(0.5)) favourites.push_back(&guide_.rounding().strategies);
  const Assignment proposal = propose(prices, favourites, pruning, random);
  const Difference difference(space_.regions, choice_.strategies, proposal);
  difference.apply(
      select_by_penalty(difference.pieces(), slopes.per_step(), width * space_.limit_bytes()),
      choice_);

  constexpr double kLargestMove = 0.3;
  prices_.adjust(choice_.excess, width, kLargestMove);
  best.combine_with(choice_, prices);
}

// The prices follow where the best plan is full.
void Scout::recombine(Incumbent& best, std::span<const Assignment> choices, const Pruning& pruning,
                      Random& random) {
  const Choice& plan = *best.plan();
  Multipliers slopes = random.chance(0.5) ? prices_ : guide_.prices();
  slopes.adjust(plan.excess, random.log_uniform(0.003, 0.1), kLargestTilt);
  slopes.scale(random.log_uniform(0.3, 1.5));
  const Prices prices(slopes.per_step());
  std::vector<const Assignment*> favourites{&plan.strategies, &choice_.strategies};
  for (int i = 0; i < 2 && !choices.empty(); ++i)
    favourites.push_back(&choices[random.below(choices.size())]);
  best.take_from(propose(prices, favourites, pruning, random), prices);
}

Pruning Scout::draw_pruning(Random& random) const {
  // Narrow shortlists are quick, and wide ones reach what those never do.
  const double widest = random.chance(0.15) ? kLongShortlist : kUsualShortlist;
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

Assignment Scout::propose(const Prices& prices, std::span<const Assignment* const> favourites,
                          const Pruning& pruning, Random& random) {
  constexpr std::size_t kTableLimit = 2000;
  const std::vector<Shortlist> shortlists =
      prune(guide_.relaxation(), prices, favourites, pruning, Random(random.next()));
  Proposal proposal =
      eliminate_stars(space_, prices, shortlists, kTableLimit, Random(random.next()));
  guide_.raise_bound(proposal.lower_bound.value_or(0));
  eliminations_ += proposal.eliminations;
  return std::move(proposal.strategies);
}

}  // namespace shardwright
