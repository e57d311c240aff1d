#include "partition/regions/regions.h"

#include <gmock/gmock.h>

#include "support/small_problems.h"

namespace shardwright {
namespace {

// A chain whose every node also reads node 0.
Problem chain_with_hub(NodeId count) {
  Problem problem;
  problem.node_costs.assign(count, problem.tables.intern(std::vector<Cost>{1, 2}));
  const TableId table = problem.tables.intern(std::vector<Cost>{0, 1, 1, 0});
  for (NodeId node = 2; node < count; ++node) {
    problem.edges.push_back({node - 1, node, table});
    problem.edges.push_back({0, node, table});
  }
  return problem;
}

class CountingSource final : public ProblemSource {
 public:
  explicit CountingSource(const Problem& problem) : stored_(problem) {}
  Topology topology() const override { return stored_.topology(); }
  std::vector<Problem> build(std::span<const Subgraph> subgraphs) const override {
    for (const Subgraph& subgraph : subgraphs) nodes_built += subgraph.charged_count;
    return stored_.build(subgraphs);
  }

  mutable NodeId nodes_built = 0;

 private:
  StoredProblem stored_;
};

TEST(Cut, SetsTheHubAsideAndBalancesTheRest) {
  const Problem problem = chain_with_hub(1200);
  const std::vector<RegionId> regions = cut_into_regions(StoredProblem(problem).topology(), 4);
  EXPECT_EQ(regions[0], kSeparator);
  EXPECT_LE(std::ranges::count(regions, kSeparator), 6);
  for (RegionId region = 0; region < 4; ++region) {
    EXPECT_NEAR(static_cast<double>(std::ranges::count(regions, region)), 300, 15);
  }
}

TEST(Cut, LeavesNoEdgeBetweenTwoRegions) {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    const Problem problem = small_problem(seed, Limit::none);
    const std::vector<RegionId> regions = cut_into_regions(StoredProblem(problem).topology(), 3);
    for (const Edge& edge : problem.edges) {
      ASSERT_TRUE(regions[edge.first] == regions[edge.second] ||
                  std::max(regions[edge.first], regions[edge.second]) == kSeparator);
    }
  }
}

TEST(Regions, EachRankBuildsOnlyItsShare) {
  const Problem problem = chain_with_hub(1200);
  const CountingSource source(problem);
  const Communicator world = Communicator::world();
  const Regions regions(source, 6, world);
  EXPECT_NEAR(source.nodes_built, 1200.0 / world.size(), 30);
}

TEST(Regions, AssembleToAnEquivalentProblem) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const Problem problem = small_problem(seed, Limit::binding);
    const Regions regions(StoredProblem(problem), 1 + seed % 4, Communicator::world());
    const Problem whole = regions.assemble();
    ASSERT_EQ(brute_force_optimum(whole), brute_force_optimum(problem)) << seed;
    std::vector<Strategy> chosen;
    for (NodeId node = 0; node < whole.node_count(); ++node) {
      chosen.push_back((seed + node) % whole.strategy_count(node));
    }
    ASSERT_EQ(cost_of(problem, regions.collect(regions.distribute(chosen))),
              cost_of(whole, chosen));
  }
}

}  // namespace
}  // namespace shardwright
