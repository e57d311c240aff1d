// What the time model works out once and shares, or drops and works out again, must be what it
// would have worked out directly.
#include <numeric>

#include "cost/step/operation_kind.h"
#include "cost/time/path_times.h"
#include "model/tuning/adapters.h"
#include "model/tuning/frozen_weights.h"
#include "support/files.h"
#include "support/models.h"

namespace shardwright {
namespace {

void expect_same_paths(const ReshardingPlanner& all, const ReshardingPlanner& sparing) {
  std::vector<LayoutId> layouts(all.graph().layouts().size());
  std::iota(layouts.begin(), layouts.end(), 0);
  const PathTimes times(sparing, layouts);
  const auto ends_of = [](const std::vector<PlannedStep>& steps) {
    std::vector<std::pair<Layout, double>> ends;
    ends.reserve(steps.size());
    for (const PlannedStep& step : steps) ends.emplace_back(step.result, step.seconds);
    return ends;
  };
  for (const LayoutId start : layouts) {
    for (const LayoutId end : layouts) {
      const Resharding expected = all.fastest_from(start)->at(end);
      ASSERT_EQ(times.between(start, end).seconds, expected.seconds);
      if (std::isinf(expected.seconds)) continue;
      ASSERT_EQ(times.between(start, end).copy_bytes, expected.copy_bytes);
      ASSERT_EQ(sparing.between(start, end).peak_bytes, expected.peak_bytes);
      ASSERT_EQ(sparing.least_peak_between(start, end),
                all.smallest_from(start)->at(end).peak_bytes);
      ASSERT_EQ(ends_of(sparing.steps(start, end)), ends_of(all.steps(start, end)));
    }
  }
}

TEST(SharedLayoutGraph, GivesEachSizeThePathsThatDijkstraFindsInItsOwn) {
  const Network network(Mesh::parse("a=3,b=2,c=4"), cluster_named("h100", kCostModelVersion));
  const std::vector<std::pair<Shape, Shape>> twins{
      {{5, 4097}, {5, 100'001}}, {{48, 1, 72}, {4800, 1, 24}}, {{1}, {1}}};
  for (const auto& [own, other] : twins) {
    for (const bool stays_even : {false, true}) {
      ASSERT_EQ(LayoutGraph::key_of(own, network.mesh(), stays_even),
                LayoutGraph::key_of(other, network.mesh(), stays_even));
      expect_same_paths(
          ReshardingPlanner(own, 2, network, stays_even),
          ReshardingPlanner(layout_graph_of(other, network.mesh(), stays_even), own, 2, network, 0,
                            ReshardingPlanner::Keeps::paths_asked_for));
    }
  }
}

TEST(CandidateStore, ListsAgainWhatItHasNoRoomForAndKeepsWhatWasChosen) {
  std::vector<int> listings(2);
  const auto lister = [&](KindId kind) {
    ++listings[kind];
    std::vector<Candidate> candidates(3);
    for (Strategy i = 0; i < 3; ++i) candidates[i].inner_bytes = 10 * kind + i;
    return candidates;
  };
  const CandidateStore store(2, lister, 4);
  EXPECT_EQ(store.count(0) + store.count(1), 6);
  const Candidate& chosen = store.one(1, 2);
  {
    const CandidateList held = store.list(1);
    EXPECT_EQ(store.one(1, 0).inner_bytes, held[0].inner_bytes);
  }
  EXPECT_EQ(&store.one(1, 2), &chosen);
  EXPECT_EQ(chosen.inner_bytes, 12);
  EXPECT_EQ(store.one(0, 1).inner_bytes, 1);
  EXPECT_EQ(store.count(1), 3);
  EXPECT_THAT(listings, testing::ElementsAre(1, 3));
}

void expect_kinds_as_if_found_alone(const TimeModel& model) {
  const Analysis& analysis = model.analysis();
  for (NodeId node = 0; node < model.step().kernel_count; ++node) {
    const Kernel& kernel = analysis.kernels[node];
    NodeKind alone = kind_of_operation(analysis, kernel, analysis.rule_of(kernel));
    const NodeKind& shared = model.step().kind_of(node);
    // These depend on the rest of the layer.
    alone.launch_count = shared.launch_count;
    alone.shares_its_input = shared.shares_its_input;
    alone.is_in_layer = shared.is_in_layer;
    alone.can_recompute = shared.can_recompute;
    ASSERT_TRUE(alone == shared) << model.name_of(node);
  }
}

class LayerKindsTest : public FileTest {};

TEST_F(LayerKindsTest, TellLayersApartByWindowsPinsAndFrozenWeights) {
  const Graph graph = read_graph(
      write("config.json", R"({"model_type": "gemma2", "hidden_size": 256, "vocab_size": 1000,
        "intermediate_size": 512, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 64,
        "num_hidden_layers": 8, "sliding_window": 16})"),
      {{"batch", 8}, {"sequence", 128}});
  Deployment deployment = deployment_on("a=2,b=2");
  deployment.pins = {"model.layers.4.self_attn.q_proj.heads=a,_,_,_"};
  expect_kinds_as_if_found_alone(TimeModel(graph, deployment));
  Graph tuned = with_adapters(graph, 4);
  FrozenWeights({"model.embed*", "model.layers.[01].*", "model.layers.5.mlp.*"}, false).mark(tuned);
  expect_kinds_as_if_found_alone(TimeModel(std::move(tuned), deployment_on("a=2,b=2")));
}

}  // namespace
}  // namespace shardwright
