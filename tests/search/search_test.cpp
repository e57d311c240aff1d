#include "search/search.h"

#include <gmock/gmock.h>
#include <tbb/task_arena.h>

#include <cmath>

#include "search/bound/memory_prices.h"
#include "search/random.h"
#include "support/knapsack_chain.h"
#include "support/repetitions.h"
#include "support/small_problems.h"

namespace shardwright {
namespace {

constexpr std::uint64_t kUsualProblemCount = 1200;

// The long run tries many more problems. Ranks that share cores are slow, so they get fewer.
std::uint64_t problem_count() {
  if (is_long_run()) return kIsSanitized ? kUsualProblemCount : 40'000;
  static const bool has_one_rank = Communicator::world().size() == 1;
  return has_one_rank ? kUsualProblemCount : collective_case_count(kUsualProblemCount / 4);
}

// How many misses a test accepts, given how many were measured on the usual problems. Those are
// seeded, so their count is exact but for another METIS's cuts. For the long run they are only a
// sample, so three standard deviations are added before the count is scaled up.
double allowed_misses(double measured) {
  if (problem_count() <= kUsualProblemCount) return measured + 3;
  const double scale = static_cast<double>(problem_count()) / kUsualProblemCount;
  return scale * (measured + 3 * std::sqrt(measured) + 5);
}

// Between them, the seeds reach every path: with and without presolve, gathered or not.
SearchSettings settings_for(std::uint64_t seed) {
  SearchSettings settings;
  settings.rounds = 6;
  settings.seed = seed;
  settings.presolve.region_count = 1 + seed % 4;
  settings.presolve.is_enabled = seed % 3 != 0;
  if (seed % 5 < 2) settings.presolve.largest_gathered_size = 0;
  if (seed % 7 == 0) settings.widest_shortlist = 2;
  if (seed % 13 < 4) settings.warm_start_budget_bytes = 0;
  return settings;
}

// The problems on which six rounds fall short of brute force.
struct Misses {
  int optimum_not_found = 0;
  int optimum_not_proved = 0;
  int infeasibility_not_proved = 0;
};

void expect_true_claims(const Problem& problem, const Solution& solution, Misses& misses) {
  const std::optional<Cost> optimum = brute_force_optimum(problem);
  if (!optimum) {
    ASSERT_FALSE(has_plan(solution.status));
    ASSERT_FALSE(solution.reason.empty());
    misses.infeasibility_not_proved += solution.status == Status::infeasible ? 0 : 1;
    return;
  }
  misses.optimum_not_found += has_plan(solution.status) && solution.cost == *optimum ? 0 : 1;
  misses.optimum_not_proved += solution.status == Status::optimal ? 0 : 1;
  ASSERT_NE(solution.status, Status::infeasible);
  ASSERT_LE(solution.lower_bound, *optimum);
  if (!has_plan(solution.status)) return;
  ASSERT_EQ(cost_of(problem, solution.strategies), solution.cost);
  ASSERT_EQ(solution.status == Status::optimal, solution.lower_bound == solution.cost);
}

Misses search_many(Limit limit, Cost unit = 1) {
  Misses misses;
  for (std::uint64_t seed = 0; seed < problem_count(); ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = small_problem(seed, limit, unit);
    const SearchResult result =
        search(StoredProblem(problem), settings_for(seed), Communicator::world());
    expect_true_claims(problem, result.solution, misses);
  }
  return misses;
}

TEST(Search, WithoutALimitFindsAndProvesTheOptimum) {
  const Misses misses = search_many(Limit::none);
  EXPECT_LE(misses.optimum_not_found, allowed_misses(0));
  EXPECT_LE(misses.optimum_not_proved, allowed_misses(1));
  EXPECT_LE(misses.infeasibility_not_proved, allowed_misses(0));
}

TEST(Search, UnderABindingLimitFitsAndBoundsTruly) {
  const Misses misses = search_many(Limit::binding);
  EXPECT_LE(misses.optimum_not_found, allowed_misses(61));
  EXPECT_LE(misses.optimum_not_proved, allowed_misses(303));
  EXPECT_LE(misses.infeasibility_not_proved, allowed_misses(0));
}

TEST(Search, UnderAnImpossibleLimitGivesNoPlan) {
  const Misses misses = search_many(Limit::impossible);
  EXPECT_LE(misses.infeasibility_not_proved, allowed_misses(15));
}

TEST(Search, ClaimsStayTrueWithCostsBeyondADoublesPrecision) {
  const Misses misses = search_many(Limit::binding, (Cost{1} << 50) + 12345);
  EXPECT_LE(misses.optimum_not_found, allowed_misses(67));
  EXPECT_LE(misses.infeasibility_not_proved, allowed_misses(0));
}

TEST(Search, GivenEnoughRoundsProvesEveryAnswer) {
  for (std::uint64_t seed = 0; seed < problem_count(); ++seed) {
    const Cost unit = seed % 11 == 0 ? (Cost{1} << 50) + 12345 : 1;
    const Problem problem =
        small_problem(seed, seed % 9 == 0 ? Limit::impossible : Limit::binding, unit);
    SearchSettings settings = settings_for(seed);
    // Bounds cannot tell apart costs beyond a double's precision, so a few take thousands.
    settings.rounds = 30'000;
    // Half the time, shortlists of one disable the heuristic, so branching must find the optimum
    // too.
    if (seed % 2 == 0) settings.widest_shortlist = 1;
    const Solution solution =
        search(StoredProblem(problem), settings, Communicator::world()).solution;
    const std::optional<Cost> optimum = brute_force_optimum(problem);
    ASSERT_EQ(solution.status, optimum ? Status::optimal : Status::infeasible) << seed;
    if (!optimum) continue;
    ASSERT_EQ(cost_of(problem, solution.strategies), optimum) << seed;
    ASSERT_EQ(solution.lower_bound, optimum) << seed;
  }
}

TEST(Search, GivesOnAllRanksWhatItGivesOnOne) {
  const std::uint64_t cases = collective_case_count(300);
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    const Problem problem = small_problem(seed, Limit::binding);
    const StoredProblem source(problem);
    SearchSettings settings = settings_for(seed);
    settings.rounds = 20;  // Into the branching.
    const Solution alone = search(source, settings, Communicator()).solution;
    // Some runs send messages in tiny pieces, as transfers that exceed MPI's counts are sent.
    const Communicator world = seed % 5 == 0 ? Communicator::world(48) : Communicator::world();
    const Solution together = search(source, settings, world).solution;
    ASSERT_EQ(together.strategies, alone.strategies) << seed;
    ASSERT_EQ(together.lower_bound, alone.lower_bound) << seed;
  }
}

// The trees get deep enough for workers to be added, and for most branches to lose their warm
// starts.
TEST(Search, ProvesWhatDynamicProgrammingFindsAndAlikeOnAnyRanks) {
  std::int64_t most_rounds = 0;
  const std::uint64_t cases = std::max<std::uint64_t>(1, problem_count() / 300);
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = knapsack_chain(seed);
    SearchSettings settings;
    settings.seed = seed;
    settings.rounds = 20'000;
    settings.presolve.region_count = seed % 4 == 3 ? 3 : 1;
    if (seed % 2 == 0) settings.warm_start_budget_bytes = 10'000;
    const SearchResult together = search(StoredProblem(problem), settings, Communicator::world());
    ASSERT_EQ(together.solution.status, Status::optimal);
    ASSERT_EQ(cost_of(problem, together.solution.strategies), optimum_of_chain(problem));
    const SearchResult alone = search(StoredProblem(problem), settings, Communicator());
    ASSERT_EQ(together.solution.strategies, alone.solution.strategies);
    ASSERT_EQ(together.statistics.rounds, alone.statistics.rounds);
    if (settings.presolve.region_count == 1)
      most_rounds = std::max(most_rounds, alone.statistics.rounds);
  }
  EXPECT_GT(most_rounds, 150);
}

// Eight nodes of three strategies, all joined, whose memory is live at different time points. The
// relaxation is loose on these, so branching has to close a wide gap.
Problem frustrated_clique(std::uint64_t seed, Cost unit) {
  constexpr NodeId kNodes = 8;
  Random random(seed);
  Problem problem;
  const auto table = [&](std::size_t size, Cost factor, double chance_to_forbid) {
    std::vector<Cost> values(size);
    for (Cost& value : values) {
      value = random.chance(chance_to_forbid) ? kForbidden
                                              : factor * static_cast<Cost>(random.below(100));
    }
    return problem.tables.intern(values);
  };
  problem.step_count = 3;
  problem.memory_limit = seed % 4 == 0 ? kNoMemoryLimit : 220;
  for (NodeId node = 0; node < kNodes; ++node) {
    problem.node_costs.push_back(table(3, unit, 0));
    problem.node_memory.push_back({node, node % 2, 2 + node / 2 % 2, table(3, 1, 0)});
    for (NodeId other = 0; other < node; ++other) {
      problem.edges.push_back({other, node, table(9, unit, 0.03)});
    }
  }
  return problem;
}

TEST(Search, WithSmoothedDualsBoundsTrulyInEveryRoundAndProvesTheOptimum) {
  int changed_by_smoothing = 0;
  const std::uint64_t cases = std::max<std::uint64_t>(20, problem_count() / 20);
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = frustrated_clique(seed, seed % 5 == 0 ? (Cost{1} << 48) + 12345 : 1);
    const std::optional<Cost> optimum = brute_force_optimum(problem);
    if (!optimum) continue;
    const StoredProblem source(problem);
    SearchSettings settings;
    settings.seed = seed;
    settings.rounds = 2000;
    settings.widest_shortlist = 1;  // So that eliminations neither find the plan nor prove it.
    if (seed % 3 == 0) settings.warm_start_budget_bytes = 0;
    const std::int64_t plain_rounds = search(source, settings, Communicator()).statistics.rounds;

    settings.plain_rounds = 0;
    Search smoothed(source, settings, Communicator::world());
    while (!smoothed.is_finished()) {
      smoothed.run_round();
      ASSERT_LE(smoothed.standing().lower_bound, *optimum);
    }
    ASSERT_EQ(smoothed.standing().status, Status::optimal);
    ASSERT_EQ(cost_of(problem, smoothed.solution().strategies), optimum);
    changed_by_smoothing += smoothed.statistics().rounds == plain_rounds ? 0 : 1;
  }
  EXPECT_GT(changed_by_smoothing, cases / 4);
}

// A knapsack whose items all take an even number of bytes, under an odd limit. Prices see a use for
// the last byte, so the tree gets very wide.
Problem knapsack_with_a_spare_byte(Bytes items) {
  Problem problem;
  problem.step_count = 1;
  problem.memory_limit = items + 1;
  for (NodeId node = 0; node < items; ++node) {
    problem.node_costs.push_back(problem.tables.intern(std::vector<Cost>{1000 + node, 0}));
    problem.node_memory.push_back({node, 0, 1, problem.tables.intern(std::vector<Bytes>{0, 2})});
  }
  return problem;
}

TEST(Search, GivesHundredsOfWorkersABranchEachAndStaysAlikeOnAnyRanksAndThreads) {
  const Problem problem = knapsack_with_a_spare_byte(24);
  const StoredProblem source(problem);
  SearchSettings settings;
  settings.presolve.region_count = 1;
  settings.rounds = 1000;
  settings.plain_rounds = 20;
  settings.rounds_per_doubling = 1;
  Search together(source, settings, Communicator::world());
  Search alone(source, settings, Communicator());
  tbb::task_arena one_thread(1);
  // Workers are added only when there is an open branch for each.
  while (together.worker_count() < 256) {
    ASSERT_FALSE(together.is_finished());
    together.run_round();
    one_thread.execute([&] { alone.run_round(); });
    ASSERT_EQ(together.worker_count(), alone.worker_count());
    ASSERT_EQ(together.solution().strategies, alone.solution().strategies);
    ASSERT_EQ(together.standing().lower_bound, alone.standing().lower_bound);
  }
  // The twelve items that cost least to leave out are left out.
  constexpr Cost kOptimum = 12 * 1000 + 66;
  EXPECT_EQ(together.standing().cost, kOptimum);
  EXPECT_LE(together.standing().lower_bound, kOptimum);
}

// The deadline falls at many different moments, and at a different one on each rank.
TEST(Search, ClaimsStayTrueWhenItIsCutShort) {
  const Communicator world = Communicator::world();
  const std::uint64_t cases = std::max<std::uint64_t>(75, problem_count() / 4);
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = knapsack_chain(seed % 20);
    SearchSettings settings = settings_for(seed);
    settings.rounds = 200;
    const auto wait = std::chrono::microseconds(seed * seed % 9973 * (1 + world.rank()));
    settings.deadline = Deadline(Clock::now() + wait);
    const Solution solution = search(StoredProblem(problem), settings, world).solution;
    ASSERT_NE(solution.status, Status::infeasible);
    ASSERT_LE(solution.lower_bound, optimum_of_chain(problem));
    if (!has_plan(solution.status)) continue;
    ASSERT_EQ(cost_of(problem, solution.strategies), solution.cost);
  }
}

TEST(Search, StartsNoRoundAfterItsDeadline) {
  SearchSettings settings;
  settings.deadline = Deadline(Clock::now());
  const SearchResult result =
      search(StoredProblem(knapsack_chain(1)), settings, Communicator::world());
  EXPECT_EQ(result.solution.status, Status::unknown);
  EXPECT_THAT(result.solution.reason, testing::HasSubstr("allow more time"));
  EXPECT_EQ(result.statistics.rounds, 0);
}

// Here the last addition of a bound, rounded to nearest, would land 4 above the optimum.
TEST(Search, RoundsEvenTheLastSumOfABoundDown) {
  constexpr Cost kLarge = 100'000'000'000'000'000;
  Problem problem;
  problem.step_count = 1;
  problem.memory_limit = kLarge + 4;
  const auto add_node = [&](const std::vector<Cost>& costs, const std::vector<Bytes>& bytes) {
    problem.node_memory.push_back({problem.node_count(), 0, 1, problem.tables.intern(bytes)});
    problem.node_costs.push_back(problem.tables.intern(costs));
  };
  add_node({46, 27}, {0, 3});
  add_node({97, 87}, {0, 1});
  add_node({5 * kLarge + 64, 5 * kLarge}, {kLarge, kLarge + 1});
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const Solution solution =
        search(StoredProblem(problem), settings_for(seed), Communicator::world()).solution;
    ASSERT_LE(solution.lower_bound, 5 * kLarge + 124);
  }
  EXPECT_LE(MemoryPrices(std::vector{1.0}).bound_from(0x1p60, {1}), 0x1p60 - 128);
}

TEST(Search, ProvesThatFourNodesNeedMoreThanThreeColoursWhateverTheyCost) {
  Problem problem;
  const Cost huge = kLargestCost / 5;
  problem.node_costs.assign(4, problem.tables.intern(std::vector<Cost>{0, huge, 1}));
  const TableId differ = problem.tables.intern(
      std::vector<Cost>{kForbidden, huge, 0, 0, kForbidden, 0, 0, 0, kForbidden});
  for (NodeId first = 0; first < 4; ++first) {
    for (NodeId second = 0; second < first; ++second) {
      problem.edges.push_back({first, second, differ});
    }
  }
  SearchSettings settings;
  settings.rounds = 100;
  EXPECT_EQ(search(StoredProblem(problem), settings, Communicator::world()).solution.status,
            Status::infeasible);
}

TEST(Search, SolvesAProblemWithoutNodes) {
  const Solution solution =
      search(StoredProblem(Problem()), settings_for(1), Communicator::world()).solution;
  EXPECT_EQ(solution.status, Status::optimal);
  EXPECT_EQ(solution.cost, 0);
}

}  // namespace
}  // namespace shardwright
