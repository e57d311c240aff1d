#include <gmock/gmock.h>

#include <random>

#include "search/search.h"
#include "support/repetitions.h"
#include "support/small_problems.h"

namespace shardwright {
namespace {

SearchResult solve_dropping(const Problem& problem, bool drop_dominated = true) {
  SearchSettings settings;
  settings.rounds = 1000;
  settings.drop_dominated = drop_dominated;
  return search(StoredProblem(problem), settings, Communicator::world());
}

// An entry of one of MindSpore's cost lists.
struct CostRecord {
  Cost computation = 0;
  Cost communication = 0;
  Bytes memory = 0;

  Cost cost() const { return computation + communication; }
};
using CostList = std::vector<CostRecord>;

// Each node has a record for each strategy. Neighbours communicate if their strategies differ.
struct Chain {
  std::vector<CostList> nodes;
  Cost resharding_cost = 0;
  Bytes memory_limit = kNoMemoryLimit;

  Cost cost_between(std::size_t from, std::size_t to) const {
    return from == to ? 0 : resharding_cost;
  }
};

Problem problem_of(const Chain& chain) {
  Problem problem;
  problem.step_count = 1;
  problem.memory_limit = chain.memory_limit;
  for (NodeId node = 0; node < chain.nodes.size(); ++node) {
    std::vector<Cost> costs;
    std::vector<Bytes> bytes;
    for (const CostRecord& record : chain.nodes[node]) {
      costs.push_back(record.cost());
      bytes.push_back(record.memory);
    }
    problem.node_costs.push_back(problem.tables.intern(costs));
    problem.node_memory.push_back({node, 0, 1, problem.tables.intern(bytes)});
    if (node == 0) continue;
    std::vector<Cost> edge_costs;
    for (std::size_t from = 0; from < chain.nodes[node - 1].size(); ++from) {
      for (std::size_t to = 0; to < costs.size(); ++to)
        edge_costs.push_back(chain.cost_between(from, to));
    }
    problem.edges.push_back({node - 1, node, problem.tables.intern(edge_costs)});
  }
  return problem;
}

// MindSpore's simplification: the Pareto front of computation and communication.
CostList pruned_blindly(CostList list) {
  std::ranges::stable_sort(list, {}, &CostRecord::computation);
  CostList kept;
  for (const CostRecord& record : list) {
    if (kept.empty() || record.communication < kept.back().communication) kept.push_back(record);
  }
  return kept;
}

// The cost list of each of a node's strategies, once the node before it has been merged into it.
std::vector<CostList> merge_into(const Chain& chain, const CostList& node,
                                 const std::vector<CostList>& before) {
  std::vector<CostList> lists;
  for (std::size_t to = 0; to < node.size(); ++to) {
    CostList sums;
    for (std::size_t from = 0; from < before.size(); ++from) {
      for (const CostRecord& record : before[from]) {
        sums.push_back(
            {record.computation + node[to].computation,
             record.communication + node[to].communication + chain.cost_between(from, to),
             record.memory + node[to].memory});
      }
    }
    lists.push_back(pruned_blindly(sums));
  }
  return lists;
}

// MindSpore's search, which looks at the limit only after the last pruning.
std::optional<Cost> memory_blind_optimum(const Chain& chain) {
  std::vector<CostList> lists;
  for (const CostRecord& record : chain.nodes.front()) lists.push_back({record});
  for (const CostList& node : std::span(chain.nodes).subspan(1)) {
    lists = merge_into(chain, node, lists);
  }
  CostList pooled;
  for (const CostList& list : lists) pooled.insert(pooled.end(), list.begin(), list.end());
  std::optional<Cost> best;
  for (const CostRecord& record : pruned_blindly(pooled)) {
    if (record.memory > chain.memory_limit) continue;
    best = std::min(best.value_or(kForbidden), record.cost());
  }
  return best;
}

Chain random_chain(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto draw = [&] { return static_cast<std::int64_t>(random() % 100); };
  Chain chain{std::vector(5, CostList(3)), draw()};
  for (CostList& node : chain.nodes) {
    for (CostRecord& record : node) record = {draw(), draw(), draw()};
  }
  return chain;
}

TEST(Dominance, KeepsTheSmallStrategyThatPruningBlindToMemoryLoses) {
  constexpr CostRecord kFast{.computation = 2, .communication = 2, .memory = 10};
  constexpr CostRecord kSmall{.computation = 3, .communication = 3, .memory = 4};
  constexpr CostRecord kSilent{.computation = 20, .communication = 0, .memory = 6};
  constexpr CostRecord kUseless{.computation = 9, .communication = 9, .memory = 5};
  Chain chain{std::vector(2, CostList{kFast, kSmall, kSilent, kUseless}), 1};

  chain.memory_limit = 16;
  EXPECT_EQ(memory_blind_optimum(chain), kFast.cost() + chain.resharding_cost + kSilent.cost());
  const SearchResult roomy = solve_dropping(problem_of(chain));
  EXPECT_EQ(roomy.solution.cost, kFast.cost() + chain.resharding_cost + kSmall.cost());
  EXPECT_EQ(roomy.solution.cost, brute_force_optimum(problem_of(chain)));
  EXPECT_EQ(roomy.statistics.strategies_dominated, 4);  // kSilent and kUseless, at both nodes.

  chain.memory_limit = 10;
  EXPECT_EQ(memory_blind_optimum(chain), std::nullopt);
  EXPECT_THAT(solve_dropping(problem_of(chain)).solution.strategies, testing::ElementsAre(1, 1));
}

TEST(Dominance, KeepsEveryOptimumUnderLimitsThatDefeatPruningBlindToMemory) {
  int costlier_count = 0;
  int failure_count = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Chain chain = random_chain(seed);
    // Without a limit the blind pruning is exact, so any failure below is due to the limit.
    ASSERT_EQ(memory_blind_optimum(chain), brute_force_optimum(problem_of(chain)));

    chain.memory_limit = 220;
    const Problem problem = problem_of(chain);
    const std::optional<Cost> optimum = brute_force_optimum(problem);
    if (!optimum) continue;
    const Solution solution = solve_dropping(problem).solution;
    ASSERT_EQ(solution.status, Status::optimal);
    ASSERT_EQ(cost_of(problem, solution.strategies), optimum);
    const std::optional<Cost> blind = memory_blind_optimum(chain);
    failure_count += blind ? 0 : 1;
    costlier_count += blind > optimum ? 1 : 0;
  }
  EXPECT_GT(costlier_count, 5);
  EXPECT_GT(failure_count, 5);
}

TEST(Dominance, TurnedOffDropsNothingAndLeavesTheOptimumAsItIs) {
  std::int64_t dropped_count = 0;
  const std::uint64_t cases = collective_case_count(300);
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = small_problem(seed, seed % 2 == 0 ? Limit::none : Limit::binding);
    const std::optional<Cost> optimum = brute_force_optimum(problem);
    const SearchResult on = solve_dropping(problem, true);
    const SearchResult off = solve_dropping(problem, false);
    for (const Solution& solution : {on.solution, off.solution}) {
      ASSERT_EQ(solution.status, optimum ? Status::optimal : Status::infeasible);
      if (!optimum) continue;
      ASSERT_EQ(cost_of(problem, solution.strategies), optimum);
    }
    ASSERT_EQ(off.statistics.strategies_dominated, 0);
    dropped_count += on.statistics.strategies_dominated;
  }
  EXPECT_GT(dropped_count, static_cast<std::int64_t>(cases));
}

}  // namespace
}  // namespace shardwright
