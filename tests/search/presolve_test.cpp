#include "search/presolve/presolve.h"

#include <gmock/gmock.h>

#include "support/repetitions.h"
#include "support/small_problems.h"

namespace shardwright {
namespace {

TEST(Presolve, KeepsTheOptimumAndTheCostOfEveryAssignment) {
  std::size_t nodes_before = 0;
  std::size_t nodes_after = 0;
  const std::uint64_t cases = case_count(3000);
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    const Problem problem = small_problem(seed, static_cast<Limit>(seed % 2));
    const NodeId boundary_count = std::min<NodeId>(seed % 3, problem.node_count());
    Problem reduced = problem;
    std::vector<Substitution> history;
    if (presolve(reduced, problem.node_count() - boundary_count, history).allows_nothing) {
      ASSERT_EQ(brute_force_optimum(problem), std::nullopt) << seed;
      continue;
    }
    ASSERT_EQ(brute_force_optimum(reduced), brute_force_optimum(problem)) << seed;
    for (NodeId back = 1; back <= boundary_count; ++back) {
      ASSERT_EQ(reduced.strategy_count(reduced.node_count() - back),
                problem.strategy_count(problem.node_count() - back));
    }
    std::vector<Strategy> chosen(reduced.node_count());
    const std::optional<Cost> reduced_cost = cost_of(reduced, chosen);
    for (auto step = history.rbegin(); step != history.rend(); ++step) {
      chosen = step->expand(chosen);
    }
    ASSERT_EQ(cost_of(problem, chosen), reduced_cost) << seed;
    nodes_before += problem.node_count();
    nodes_after += reduced.node_count();
  }
  EXPECT_LT(nodes_after, nodes_before * 3 / 4);
}

TEST(Presolve, ContractsALongChainOfFollowersIntoOneNode) {
  Problem problem;
  problem.step_count = 1;
  problem.node_costs.assign(100'000, problem.tables.intern(std::vector<Cost>{1, 2}));
  const TableId same = problem.tables.intern(std::vector<Cost>{0, kForbidden, kForbidden, 0});
  for (NodeId node = 1; node < problem.node_count(); ++node) {
    problem.edges.push_back({node - 1, node, same});
  }
  problem.node_memory.push_back({7, 0, 1, problem.tables.intern(std::vector<Bytes>{5, 1})});
  std::vector<Substitution> history;
  ASSERT_FALSE(presolve(problem, problem.node_count(), history).allows_nothing);
  ASSERT_EQ(problem.node_count(), 1);
  // The costlier strategy stays, since it needs less memory.
  EXPECT_THAT(std::vector(problem.costs_of(0).begin(), problem.costs_of(0).end()),
              testing::ElementsAre(100'000, 200'000));
}

TEST(Presolve, FoldsAChainWithoutMemoryIntoItsOneNodeThatHasSome) {
  Problem problem;
  problem.step_count = 1;
  problem.node_costs.assign(3, problem.tables.intern(std::vector<Cost>{1, 2}));
  const TableId agree = problem.tables.intern(std::vector<Cost>{0, 9, 9, 0});
  problem.edges = {{0, 1, agree}, {1, 2, agree}};
  problem.node_memory.push_back({0, 0, 1, problem.tables.intern(std::vector<Bytes>{5, 1})});
  std::vector<Substitution> history;
  ASSERT_FALSE(presolve(problem, problem.node_count(), history).allows_nothing);
  ASSERT_EQ(problem.node_count(), 1);
  EXPECT_THAT(std::vector(problem.costs_of(0).begin(), problem.costs_of(0).end()),
              testing::ElementsAre(3, 6));
}

}  // namespace
}  // namespace shardwright
