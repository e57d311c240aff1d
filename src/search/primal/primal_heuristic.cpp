#include "search/primal/primal_heuristic.h"

#include <array>

#include "search/elimination/star_elimination.h"
#include "search/primal/selection.h"
#include "search/simd/portable_math.h"

// The constants in this file were tuned on contest problems and transformers. They affect speed and
// the quality of plans, but never the validity of a bound.
namespace shardwright {
namespace {

constexpr double kLastWidth = 0.01;
// An overflow changes the fullest time point's price, for one proposal, by at most exp() of this.
constexpr double kLargestProposalStep = 1.5;
constexpr Strategy kUsualShortlist = 8;
constexpr Strategy kLongShortlist = 32;
constexpr int kLongestWalk = 40;

}  // namespace

PrimalHeuristic::PrimalHeuristic(LagrangianDual& dual, Strategy widest_shortlist)
    : space_(dual.relaxation().space()),
      dual_(dual),
      widest_shortlist_(widest_shortlist),
      prices_(dual.prices()) {}

void PrimalHeuristic::start() {
  current_ = dual_.rounding();
  prices_ = dual_.prices();
}

void PrimalHeuristic::persist(const ArchiveGroup& group) {
  group.number("walk_length", walk_.length);
  group.number("steps_taken", walk_.steps_taken);
  group.expect(
      walk_.steps_taken >= 0 && walk_.steps_taken <= walk_.length && walk_.length <= kLongestWalk,
      "walk_length");
  group.number("first_width", walk_.first_width);
  current_.persist(group);
  prices_.persist(group);
}

void PrimalHeuristic::seek_first_plan(Incumbent& best, Random& random) {
  prices_.scale(4);
  dual_.evaluate_at(prices_);
  current_ = repair_rounding({.width = kUsualShortlist, .noise = 1}, best, random);
  prices_.adjust(current_.excess, kLastWidth, kLargestProposalStep);
}

void PrimalHeuristic::solve_remaining(Incumbent& best, Random& random) {
  repair_rounding({.width = kLongShortlist}, best, random);
}

// Searches the neighbourhood of the dual's rounding, at the prices of the dual's last sweep, and
// offers the result to the incumbent.
EvaluatedAssignment PrimalHeuristic::repair_rounding(Neighbourhood neighbourhood, Incumbent& best,
                                                     Random& random) {
  neighbourhood.width = std::min(neighbourhood.width, widest_shortlist_);
  const MemoryPrices& prices = dual_.relaxation().prices();
  EvaluatedAssignment repaired = evaluate_assignment(
      space_, propose(prices, std::array{&dual_.rounding().strategies}, neighbourhood, random));
  best.combine_with(repaired, prices);
  return repaired;
}

void PrimalHeuristic::start_walk(const Incumbent& best, Random& random) {
  current_ = best.plan() && random.chance(0.3) ? *best.plan() : dual_.rounding();
  prices_ = dual_.prices();
  prices_.scale(random.log_uniform(0.5, 2));
  // The first walks are short, since the dual is still changing fast.
  const auto length = static_cast<int>(random.log_uniform(8, kLongestWalk));
  walk_ = {.length = std::min(length, 2 * walk_.length + 2),
           .first_width = random.log_uniform(0.05, 0.3)};
}

// A step of the method of multipliers, with an exponential penalty.
void PrimalHeuristic::take_step(Incumbent& best, Neighbourhood neighbourhood, Random& random) {
  if (walk_.steps_taken == walk_.length) {
    start_walk(best, random);
    neighbourhood.free_share = 1;  // A rounding needs repair everywhere.
  }
  const double progress = static_cast<double>(walk_.steps_taken++) / walk_.length;
  const double width = walk_.first_width * portable::pow(kLastWidth / walk_.first_width, progress);
  Multipliers adjusted = prices_;
  adjusted.adjust(current_.excess, width, kLargestProposalStep);
  const MemoryPrices prices(adjusted.per_point());

  std::vector<const Assignment*> references{&current_.strategies};
  if (best.plan() && random.chance(0.5)) references.push_back(&best.plan()->strategies);
  if (random.chance(0.5)) references.push_back(&dual_.rounding().strategies);
  const Assignment proposal = propose(prices, references, neighbourhood, random);
  const PartitionCrossover crossover(space_.regions, current_.strategies, proposal);
  crossover.apply(
      select_by_penalty(crossover.components(), adjusted.per_point(), width * space_.limit_bytes()),
      current_);

  constexpr double kLargestPriceStep = 0.3;
  prices_.adjust(current_.excess, width, kLargestPriceStep);
  best.combine_with(current_, prices);
}

// The prices are shifted towards the time points at which the incumbent is fullest.
void PrimalHeuristic::recombine(Incumbent& best, std::span<const Assignment> others,
                                const Neighbourhood& neighbourhood, Random& random) {
  const EvaluatedAssignment& plan = *best.plan();
  Multipliers adjusted = random.chance(0.5) ? prices_ : dual_.prices();
  adjusted.adjust(plan.excess, random.log_uniform(0.003, 0.1), kLargestProposalStep);
  adjusted.scale(random.log_uniform(0.3, 1.5));
  const MemoryPrices prices(adjusted.per_point());
  std::vector<const Assignment*> references{&plan.strategies, &current_.strategies};
  for (int i = 0; i < 2 && !others.empty(); ++i)
    references.push_back(&others[random.below(others.size())]);
  best.take_from(propose(prices, references, neighbourhood, random), prices);
}

Neighbourhood PrimalHeuristic::draw_neighbourhood(Random& random) const {
  // Narrow shortlists are quick, and wide ones reach plans that narrow ones never do.
  const double widest = random.chance(0.15) ? kLongShortlist : kUsualShortlist;
  Neighbourhood neighbourhood;
  neighbourhood.width =
      std::min(widest_shortlist_, static_cast<Strategy>(random.log_uniform(3, widest)));
  neighbourhood.noise = random.log_uniform(0.3, 30);
  // Fixed nodes break a change into small components. Without them, identical layers would either
  // all change or all stay.
  if (random.chance(0.6)) {
    neighbourhood.free_share = random.log_uniform(0.3, 0.95);
    neighbourhood.free_run_length = random.log_uniform(1, 300);
  }
  return neighbourhood;
}

Assignment PrimalHeuristic::propose(const MemoryPrices& prices,
                                    std::span<const Assignment* const> references,
                                    const Neighbourhood& neighbourhood, Random& random) {
  constexpr std::size_t kTableLimit = 2000;
  const std::vector<Shortlist> shortlists =
      prune(dual_.relaxation(), prices, references, neighbourhood, Random(random.next()));
  Proposal proposal =
      eliminate_stars(space_, prices, shortlists, kTableLimit, Random(random.next()));
  dual_.raise_bound(proposal.lower_bound.value_or(0));
  eliminations_ += proposal.eliminations;
  return std::move(proposal.strategies);
}

}  // namespace shardwright
