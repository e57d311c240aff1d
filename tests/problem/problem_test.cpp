#include <gmock/gmock.h>

#include "problem/evaluate.h"
#include "support/small_problems.h"

namespace shardwright {
namespace {

TEST(TablePool, StoresEqualTablesOnce) {
  TablePool pool;
  const TableId first = pool.intern(std::vector<Cost>{1, 2, 3});
  EXPECT_NE(pool.intern(std::vector<Cost>{1, 2}), first);
  EXPECT_EQ(pool.intern(std::vector<Cost>{1, 2, 3}), first);
  EXPECT_EQ(pool.entry_count(), 5);
}

TEST(AddCosts, NeverTurnsAFiniteSumIntoAForbiddenOne) {
  EXPECT_EQ(add_costs(kLargestCost, kLargestCost), kLargestCost);
  EXPECT_EQ(add_costs(1, kForbidden), kForbidden);
}

TEST(Evaluate, AgreesWithACountAtEveryTimePoint) {
  int valid_count = 0;
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    const Problem problem = small_problem(seed, Limit::binding);
    std::vector<Strategy> chosen;
    for (NodeId node = 0; node < problem.node_count(); ++node) {
      chosen.push_back((seed + node) % problem.strategy_count(node));
    }
    const Evaluation evaluation = evaluate(problem, chosen);
    const std::optional<Cost> expected = cost_of(problem, chosen);
    ASSERT_EQ(evaluation.is_valid(problem.memory_limit), expected.has_value()) << seed;
    if (!expected) continue;
    ASSERT_EQ(static_cast<Cost>(evaluation.cost), *expected) << seed;
    ++valid_count;
  }
  EXPECT_GT(valid_count, 50);
}

TEST(TablePool, KeepsAndStillSharesTheTablesThatItRetains) {
  TablePool pool;
  const std::vector<std::vector<std::int64_t>> tables{{1, 2, 3}, {4}, {}, {5, 6}};
  for (const auto& table : tables) pool.intern(table);
  const std::vector<TableId> ids = pool.retain({false, true, false, true});
  EXPECT_EQ(pool.entry_count(), 3);
  EXPECT_TRUE(std::ranges::equal(pool[ids[1]], tables[1]));
  EXPECT_EQ(pool.intern(tables[3]), ids[3]);
  EXPECT_EQ(pool.intern(tables[0]), 2);
}

}  // namespace
}  // namespace shardwright
