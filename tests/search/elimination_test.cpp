#include <gmock/gmock.h>

#include <numeric>

#include "search/bound/dual_bound.h"
#include "search/bound/round_down.h"
#include "search/elimination/star_elimination.h"
#include "search/evaluated_assignment.h"
#include "search/presolve/presolve.h"
#include "support/repetitions.h"
#include "support/small_problems.h"

namespace shardwright {
namespace {

// A problem cut into regions and spread over all ranks, without presolve.
struct PartitionedProblem {
  static Regions cut(const Problem& problem, RegionId count) {
    Regions regions(StoredProblem(problem), count, Communicator::world());
    for (RegionProblem& part : regions.parts()) normalise_edges(part.problem);
    return regions;
  }

  PartitionedProblem(const Problem& problem, RegionId count)
      : regions(cut(problem, count)),
        headroom(problem.step_count, problem.memory_limit),
        space(regions, headroom) {}

  std::vector<Shortlist> every_strategy() const {
    std::vector<Shortlist> shortlists;
    for (const RegionProblem& part : regions.parts()) {
      Shortlist& shortlist = shortlists.emplace_back();
      for (NodeId node = 0; node < part.problem.node_count(); ++node) {
        std::vector<Strategy> all(part.problem.strategy_count(node));
        std::iota(all.begin(), all.end(), 0);
        shortlist.add(all);
      }
    }
    return shortlists;
  }

  MemoryPrices prices(double scale, Random random) const {
    std::vector<double> per_point(headroom.size());
    for (double& price : per_point) price = random.chance(0.5) ? scale * random.uniform() : 0;
    return MemoryPrices(per_point);
  }

  Regions regions;
  Profile headroom;
  SearchSpace space;
};

TEST(StarElimination, UnprunedFindsTheOptimumAcrossRegions) {
  std::uint64_t with_separators = 0;
  const std::uint64_t cases = collective_case_count(3000);
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    const Problem problem = small_problem(seed, Limit::none);
    const PartitionedProblem partitioned(problem, 1 + seed % 4);
    const Proposal proposal = eliminate_stars(partitioned.space, partitioned.prices(0, Random(0)),
                                              partitioned.every_strategy(), 100'000, Random(seed));
    const std::optional<Cost> optimum = brute_force_optimum(problem);
    ASSERT_EQ(cost_of(problem, partitioned.regions.collect(proposal.strategies)), optimum) << seed;
    if (optimum) {
      ASSERT_EQ(proposal.lower_bound, *optimum) << seed;
    }
    with_separators += partitioned.regions.separators().boundary.empty() ? 0 : 1;
  }
  EXPECT_GT(with_separators, cases / 3);
}

TEST(StarElimination, CountsEachUndecidedNodeOnceAcrossRegions) {
  const std::uint64_t cases = collective_case_count(300);
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    const Problem problem = small_problem(seed, Limit::none);
    const PartitionedProblem partitioned(problem, 1 + seed % 4);
    const Proposal proposal = eliminate_stars(partitioned.space, partitioned.prices(0, Random(0)),
                                              partitioned.every_strategy(), 100'000, Random(seed));
    std::int64_t removed = -proposal.eliminations.edge;
    for (const auto& [name, count] : kNamedEliminations) removed += proposal.eliminations.*count;
    const auto is_undecided = [&](TableId costs) { return problem.tables[costs].size() > 1; };
    ASSERT_EQ(removed, std::ranges::count_if(problem.node_costs, is_undecided)) << seed;
  }
}

TEST(StarElimination, UnderATinyTableLimitIsNoWorseThanTheFirstStrategiesAndClaimsNoBound) {
  std::uint64_t inexact_count = 0;
  const std::uint64_t cases = collective_case_count(1000);
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    const Problem problem = small_problem(seed, Limit::none);
    const PartitionedProblem partitioned(problem, 1 + seed % 4);
    const Proposal proposal = eliminate_stars(partitioned.space, partitioned.prices(0, Random(0)),
                                              partitioned.every_strategy(), 3, Random(seed));
    const std::optional<Cost> found =
        cost_of(problem, partitioned.regions.collect(proposal.strategies));
    const std::optional<Cost> first = cost_of(problem, std::vector<Strategy>(problem.node_count()));
    ASSERT_LE(found.value_or(kForbidden), first.value_or(kForbidden)) << seed;
    if (found == brute_force_optimum(problem)) continue;
    ASSERT_EQ(proposal.lower_bound, std::nullopt) << seed;
    ++inexact_count;
  }
  EXPECT_GT(inexact_count, cases / 50);
}

// With the large unit, sums no longer fit a double's 53 bits.
TEST(Relaxation, BoundHoldsAtAnyPricesAndDespiteRounding) {
  const std::uint64_t cases = collective_case_count(2000);
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    const Cost unit = seed % 2 == 0 ? 1 : (Cost{1} << 50) + 12345;
    const Problem problem = small_problem(seed, Limit::binding, unit);
    const std::optional<Cost> optimum = brute_force_optimum(problem);
    if (!optimum) continue;
    const PartitionedProblem partitioned(problem, 1 + seed % 3);
    Relaxation relaxation(partitioned.space);
    for (int sweep = 0; sweep < 6; ++sweep) {
      const double scale = sweep < 3 ? 0 : static_cast<double>(unit);
      relaxation.set_costs(partitioned.prices(scale, Random(seed + sweep)),
                           StrategySet(partitioned.space));
      relaxation.sweep();
      ASSERT_LE(static_cast<WideCost>(std::ceil(DualBound(relaxation).lower_bound())), *optimum)
          << seed;
    }
  }
}

// For each strategy of the node: a bound from whichever rank and part has it.
std::vector<double> bounds_of(NodeId node, const PartitionedProblem& partitioned,
                              const Relaxation& relaxation) {
  const Regions& regions = partitioned.regions;
  Assignment part_ids;
  Assignment places;
  for (const RegionProblem& part : regions.parts()) {
    part_ids.emplace_back(part.problem.node_count(), part.id);
    places.emplace_back(part.problem.node_count());
    std::iota(places.back().begin(), places.back().end(), 0);
  }
  const RegionId part_id = regions.collect(part_ids)[node];
  const NodeId place = regions.collect(places)[node];
  const DualBound dual_bound(relaxation);
  std::vector<double> bounds;
  for (std::size_t index = 0; index < regions.parts().size(); ++index) {
    if (regions.parts()[index].id != part_id) continue;
    const DensePart& part = partitioned.space.parts[index];
    const std::vector<double> all = dual_bound.bound_by_strategy(index);
    bounds.assign(&all[part.first_of(place)], all.data() + part.first_of(place + 1));
  }
  return regions.communicator().all_gather(bounds);
}

TEST(Relaxation, EachStrategysBoundHoldsForThePlansThatTakeIt) {
  std::uint64_t above_the_optimum = 0;
  const std::uint64_t cases = collective_case_count(1200);
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    const Problem problem = small_problem(seed, Limit::binding, seed % 2 == 0 ? 1 : Cost{1} << 50);
    const PartitionedProblem partitioned(problem, 1 + seed / 2 % 3);
    Relaxation relaxation(partitioned.space);
    relaxation.set_costs(partitioned.prices(0.2 * (seed % 5), Random(seed)),
                         StrategySet(partitioned.space));
    for (std::uint64_t sweep = 0; sweep <= seed % 7; ++sweep) relaxation.sweep();

    const NodeId node = seed % problem.node_count();
    const std::vector<double> bounds = bounds_of(node, partitioned, relaxation);
    for (Strategy strategy = 0; strategy < problem.strategy_count(node); ++strategy) {
      Domains domains = all_strategies(problem);
      domains[node] = {strategy};
      const std::optional<Cost> best = brute_force_optimum(restrict_to(problem, domains));
      const Cost bound = to_cost_bound(bounds.at(strategy));
      ASSERT_LE(bound, best.value_or(kForbidden)) << seed;
      above_the_optimum += best && bound > brute_force_optimum(problem) ? 1 : 0;
    }
  }
  EXPECT_GT(above_the_optimum, cases / 20);
}

TEST(Relaxation, BoundIsMostlyTightWithoutALimit) {
  int count = 0;
  int tight_count = 0;
  const std::uint64_t cases = collective_case_count(300);
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    const Problem problem = small_problem(seed, Limit::none);
    const std::optional<Cost> optimum = brute_force_optimum(problem);
    if (!optimum) continue;
    const PartitionedProblem partitioned(problem, 3);
    Relaxation relaxation(partitioned.space);
    for (int sweep = 0; sweep < 20; ++sweep) relaxation.sweep();
    ++count;
    tight_count += DualBound(relaxation).lower_bound() > static_cast<double>(*optimum - 1) ? 1 : 0;
  }
  EXPECT_GT(tight_count, count * 3 / 4);
}

TEST(Neighbourhood, KeepsTheReferenceFirstAndNoMoreThanTheWidth) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const Problem problem = small_problem(seed, Limit::none);
    const PartitionedProblem partitioned(problem, 2);
    Relaxation relaxation(partitioned.space);
    const Assignment rounding = relaxation.sweep_and_round();
    const Strategy width = 1 + seed % 4;
    const std::vector<Shortlist> shortlists =
        prune(relaxation, relaxation.prices(), std::array{&rounding}, {width, 1}, Random(seed));
    for (std::size_t part = 0; part < shortlists.size(); ++part) {
      const RegionProblem& own = partitioned.regions.parts()[part];
      for (NodeId node = 0; node < own.interior_count(); ++node) {
        const std::span beliefs(relaxation.belief_of(part, node), own.problem.strategy_count(node));
        const std::span<const Strategy> kept = shortlists[part][node];
        const std::size_t others = beliefs.size() - std::ranges::count(beliefs, kInfinity) -
                                   (beliefs[kept.front()] == kInfinity ? 0 : 1);
        ASSERT_EQ(kept.front(), rounding[part][node]);
        ASSERT_EQ(kept.size(), std::min<std::size_t>(width, 1 + others));
        if (kept.size() <= others) {
          ASSERT_FALSE(shortlists[part].is_complete());
        }
      }
    }
  }
}

}  // namespace
}  // namespace shardwright
