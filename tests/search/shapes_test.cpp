#include <gmock/gmock.h>

#include <random>

#include "search/elimination/elimination.h"
#include "search/search.h"
#include "support/repetitions.h"
#include "support/small_problems.h"

namespace shardwright {

void PrintTo(const EliminationCounts& counts, std::ostream* out) {
  for (const auto& [name, count] : kNamedEliminations) *out << name << '=' << counts.*count << ' ';
}

namespace {

using Links = std::vector<std::pair<NodeId, NodeId>>;

// Costs are as fine-grained as a model's. With coarse ones, the bound would settle most problems
// before any elimination.
constexpr Cost kCostRange = Cost{1} << 40;
constexpr std::uint64_t kSeedCount = 40;

Problem random_problem(const std::vector<Strategy>& sizes, const Links& links, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Problem problem;
  const auto table = [&](std::size_t size) {
    std::vector<Cost> costs(size);
    for (Cost& cost : costs) cost = static_cast<Cost>(random() % kCostRange);
    return problem.tables.intern(costs);
  };
  for (const Strategy size : sizes) problem.node_costs.push_back(table(size));
  for (const auto& [first, second] : links) {
    problem.edges.push_back({first, second, table(sizes[first] * sizes[second])});
  }
  return problem;
}

SearchResult solve(const Problem& problem, SearchSettings settings = {}) {
  settings.rounds = 1000;
  return search(StoredProblem(problem), settings, Communicator::world());
}

void expect_optimum(const Problem& problem, const Solution& solution) {
  ASSERT_EQ(solution.status, Status::optimal);
  EXPECT_EQ(solution.cost, brute_force_optimum(problem));
  EXPECT_EQ(cost_of(problem, solution.strategies), solution.cost);
}

// One elimination over all strategies, with no bound or branching to make up for an error.
EliminationCounts expect_exact_elimination(const Problem& problem) {
  std::vector<Strategy> sizes;
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    sizes.push_back(problem.strategy_count(node));
  }
  Scopes scopes;
  for (const Edge& edge : problem.edges) {
    scopes.nodes.insert(scopes.nodes.end(), {edge.first, edge.second});
    scopes.end_scope();
  }
  Elimination elimination(choose_order(scopes, sizes, problem.node_count(), 1000, Random(0)), 0);
  const auto add = [&](const std::vector<Factors::Axis>& axes, Table costs) {
    elimination.add_table(axes, std::vector<double>(costs.begin(), costs.end()));
  };
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    add({{node, sizes[node]}}, problem.costs_of(node));
  }
  for (const Edge& edge : problem.edges) {
    add({{edge.second, sizes[edge.second]}, {edge.first, sizes[edge.first]}},
        problem.tables[edge.costs]);
  }
  elimination.run();
  std::vector<Strategy> chosen(problem.node_count());
  elimination.choose(chosen);
  EXPECT_EQ(static_cast<Cost>(elimination.constant()), brute_force_optimum(problem));
  EXPECT_EQ(cost_of(problem, chosen), brute_force_optimum(problem));
  return elimination.counts();
}

// A graph whose elimination includes one named kind. The node that leaves the smallest table is
// eliminated first, so `sizes` decides the order.
struct Shape {
  NamedElimination named;
  std::vector<Strategy> sizes;
  Links links;
  EliminationCounts counts;  // Expected from eliminating all nodes once.
};

void PrintTo(const Shape& shape, std::ostream* out) { *out << shape.named.name; }

const Links kTriangle{{0, 1}, {0, 2}, {1, 2}};

const std::vector<Shape> kShapes{
    {{"operator", &EliminationCounts::operator_},
     {2, 4, 2},
     kTriangle,
     {.operator_ = 1, .edge = 1, .one_node = 1, .two_nodes = 1}},
    {{"edge", &EliminationCounts::edge},
     {3, 3},
     {{0, 1}, {0, 1}, {1, 0}},
     {.edge = 2, .one_node = 1, .two_nodes = 1}},
    {{"merge", &EliminationCounts::merge},
     {4, 4, 2},
     {{0, 2}, {1, 2}},
     {.merge = 1, .one_node = 1, .two_nodes = 1}},
    {{"contract", &EliminationCounts::contract},
     {2, 4, 4},
     {{0, 1}, {0, 2}},
     {.contract = 1, .one_node = 1, .two_nodes = 1}},
    {{"source", &EliminationCounts::source},
     {2, 2, 4},
     kTriangle,
     {.edge = 1, .source = 1, .one_node = 1, .two_nodes = 1}},
    {{"triangle", &EliminationCounts::triangle},
     {4, 2, 2},
     kTriangle,
     {.edge = 1, .triangle = 1, .one_node = 1, .two_nodes = 1}},
    // With fewer edges, one of the star's tips would be eliminated before its centre.
    {{"star", &EliminationCounts::star},
     {5, 2, 3, 2},
     {{0, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}, {2, 3}},
     {.operator_ = 1, .edge = 1, .star = 1, .one_node = 1, .two_nodes = 1}},
    {{"one_node", &EliminationCounts::one_node}, {5}, {}, {.one_node = 1}},
    {{"two_nodes", &EliminationCounts::two_nodes},
     {3, 4},
     {{0, 1}},
     {.one_node = 1, .two_nodes = 1}},
};

class NamedShape : public testing::TestWithParam<Shape> {};

TEST_P(NamedShape, IsEliminatedExactly) {
  const Shape& shape = GetParam();
  for (std::uint64_t seed = 0; seed < kSeedCount; ++seed) {
    SCOPED_TRACE(seed);
    EXPECT_EQ(expect_exact_elimination(random_problem(shape.sizes, shape.links, seed)),
              shape.counts);
  }
}

TEST_P(NamedShape, IsSolvedAndCountedByTheSearch) {
  const Shape& shape = GetParam();
  EliminationCounts total;
  for (std::uint64_t seed = 0; seed < kSeedCount; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = random_problem(shape.sizes, shape.links, seed);
    const SearchResult result = solve(problem);
    expect_optimum(problem, result.solution);
    total += result.statistics.eliminations;
  }
  // Only the total is checked, since for some seeds dominance alone solves so small a problem.
  EXPECT_GT(total.*shape.named.count, 0);
}

TEST_P(NamedShape, IsListedUnderItsName) {
  const NamedElimination& named = GetParam().named;
  const auto* listed = std::ranges::find(kNamedEliminations, named.name, &NamedElimination::name);
  ASSERT_NE(listed, kNamedEliminations.end());
  EXPECT_EQ(listed->count, named.count);
}

INSTANTIATE_TEST_SUITE_P(All, NamedShape, testing::ValuesIn(kShapes),
                         testing::PrintToStringParamName());

TEST(Shapes, TwoLaterNeighboursThatAreNotJoinedMakeAStar) {
  const Problem square = random_problem({5, 2, 2, 3}, {{0, 1}, {0, 2}, {1, 3}, {2, 3}}, 0);
  const EliminationCounts counts = expect_exact_elimination(square);
  EXPECT_EQ(counts.star, 1);
  EXPECT_EQ(counts.triangle, 0);
}

TEST(Shapes, PresolveCountsAFollowerByItsNeighbours) {
  // The first strategy of node 0 goes with either of the first two of node 1, and so on.
  constexpr Cost kNo = kForbidden;
  Problem problem = random_problem({2, 4, 3}, kTriangle, 0);
  problem.edges[0].costs = problem.tables.intern(std::vector<Cost>{0, 0, kNo, kNo, kNo, kNo, 0, 0});
  std::vector<Substitution> history;
  const PresolveResult result =
      presolve(problem, problem.node_count(), history, /*drop_dominated=*/false);
  EXPECT_EQ(result.counts.eliminations,
            (EliminationCounts{.edge = 1, .triangle = 1, .two_nodes = 1}));
}

// MindSpore's triangle chooses w twice, reports 0, and returns a plan that costs 10.
TEST(Shapes, TheCounterexampleToALossyTriangleCostsOne) {
  enum Node : std::uint8_t { u, v, w, x };
  Problem problem;
  const auto table = [&](const std::vector<Cost>& costs) { return problem.tables.intern(costs); };
  problem.node_costs = {table({0, 100}), table({100, 0}), table({0, 0}), table({0, 0})};
  const TableId free = table({0, 0, 0, 0});
  problem.edges = {{u, v, free},
                   {u, w, table({0, 1, 1, 0})},
                   {v, w, table({0, 10, 10, 0})},
                   {v, x, free},
                   {w, x, free}};
  ASSERT_EQ(brute_force_optimum(problem), 1);
  EXPECT_GT(expect_exact_elimination(problem).triangle, 0);
  for (const bool presolves : {true, false}) {
    SearchSettings settings;
    settings.presolve.is_enabled = presolves;
    const Solution solution = solve(problem, settings).solution;
    expect_optimum(problem, solution);
    EXPECT_THAT(solution.strategies, testing::ElementsAre(0, 1, 1, testing::_));
  }
}

TEST(Shapes, CountsAreTheSameOnAnyRanks) {
  constexpr std::uint64_t kAllCases = 200;
  EliminationCounts total;
  const std::uint64_t cases = collective_case_count(kAllCases);
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    const Problem problem = small_problem(seed, Limit::binding);
    const StoredProblem source(problem);
    SearchSettings settings;
    settings.rounds = 20;
    settings.presolve.region_count = 1 + seed % 4;
    if (seed % 3 == 0) settings.presolve.largest_gathered_size = 0;
    const SearchStatistics alone = search(source, settings, Communicator()).statistics;
    const SearchStatistics together = search(source, settings, Communicator::world()).statistics;
    ASSERT_EQ(together.eliminations, alone.eliminations) << seed;
    ASSERT_EQ(together.strategies_dominated, alone.strategies_dominated) << seed;
    total += together.eliminations;
  }
  if (cases < kAllCases) return;  // The rarest shapes turn up only among all of them.
  for (const auto& [name, count] : kNamedEliminations) EXPECT_GT(total.*count, 0) << name;
}

}  // namespace
}  // namespace shardwright
