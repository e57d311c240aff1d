// What the ranks work out together, each from its own share of a step.

#include "partition/mpi/share_out.h"
#include "plan/text/folding.h"
#include "plan/time/accountant.h"
#include "plan/time/choices.h"
#include "plan/time/describe_sharding.h"
#include "plan/time/priced_by_time.h"
#include "planner/relaxation/block_chain.h"
#include "problem/evaluate.h"
#include "search/random.h"
#include "support/files.h"
#include "support/models.h"

namespace shardwright {
namespace {

std::vector<Strategy> random_plan_of(const TimeModel& model) {
  Random random(7);
  std::vector<Strategy> plan;
  for (const StepGraph::Node& node : model.step().nodes) {
    plan.push_back(random.below(model.strategy_count(node.kind)));
  }
  return plan;
}

Buffer packed(const auto&... values) {
  Buffer bytes;
  (pack(values, bytes), ...);
  return bytes;
}

void expect_same_step(const TimeModel& found, const TimeModel& expected) {
  const auto numbers_of = [](const StepGraph& step) {
    return packed(step.nodes, step.edges, step.homes, step.kernel_inputs, step.places,
                  step.demands);
  };
  EXPECT_TRUE(numbers_of(found.step()) == numbers_of(expected.step()));
  ASSERT_EQ(found.step().node_kinds.size(), expected.step().node_kinds.size());
  for (KindId id = 0; id < expected.step().node_kinds.size(); ++id) {
    EXPECT_TRUE(found.step().node_kinds[id] == expected.step().node_kinds[id]) << id;
  }
  ASSERT_EQ(found.step().edge_kinds.size(), expected.step().edge_kinds.size());
  for (KindId id = 0; id < expected.step().edge_kinds.size(); ++id) {
    EXPECT_TRUE(found.step().edge_kinds[id] == expected.step().edge_kinds[id]) << id;
  }
  EXPECT_EQ(found.analysis().blocks.starts, expected.analysis().blocks.starts);
}

TEST(Team, BuildsTheSameStepWhereverItsStretchesEnd) {
  const auto run = [world = Communicator::world()](std::size_t count, const Team::Task& task) {
    return share_out(count, world, task);
  };
  const auto example = [](const std::string& name) {
    return read_graph(kRepository / "examples" / name, {{"batch", 4}, {"sequence", 16}});
  };
  for (const Graph& model :
       {example("gpt2.json"), example("deepseek-v2-lite.json"), residual_chain(60, 7)}) {
    const auto graph = with_losses(model, Phase::training);
    const TimeModel whole(graph, deployment_on("a=2"));
    for (const std::size_t length : {1, 7, 100}) {
      SCOPED_TRACE(length);
      expect_same_step(TimeModel(graph, deployment_on("a=2"), Team(run, length)), whole);
    }
  }
}

TEST(SharedProfile, IsTheSumOfAllRanksIntervals) {
  const Communicator world = Communicator::world();
  for (const TimePoint length : {1, 511, 512, 513, 5'000}) {
    Random random(length);
    SharedProfile::Builder own(length);
    Profile expected(length);
    for (int i = 0; i < 200; ++i) {
      const TimePoint begin = random.below(length);
      const TimePoint end = begin + 1 + random.below(length - begin);
      const auto bytes = static_cast<Bytes>(random.below(5));
      for (TimePoint point = begin; point < end; ++point) expected[point] += bytes;
      if (i % world.size() == world.rank()) own.add(begin, end, bytes);
    }
    const SharedProfile profile(std::move(own), world);
    Profile found;
    for (const SharedProfile::Point& point : profile.points_over(-1)) found.push_back(point.bytes);
    EXPECT_EQ(found, expected);
    EXPECT_EQ(profile.peak().time, std::ranges::max_element(expected) - expected.begin());
    EXPECT_EQ(profile.peaks_between(std::array{0U, length / 2, length}).back().bytes,
              *std::max_element(expected.begin() + length / 2, expected.end()));
  }
}

TEST(Shares, AddUpToWhatThePlainEvaluatorFinds) {
  const Communicator world = Communicator::world();
  const TimeModel model(residual_chain(400, 3), deployment_on("a=4"));
  const std::vector<Strategy> plan = random_plan_of(model);
  const Problem problem =
      build_whole(ModelSource(model, {.memory_limit = kLargestMemory,
                                      .peak_ranges = {.others = {.has_only_fastest = true}}}));
  const Evaluation evaluation = evaluate(problem, plan);
  EXPECT_EQ(rounded_cost_of(model, plan, world), static_cast<Cost>(evaluation.cost));
  EXPECT_EQ(Accountant(model, plan, world).peak_memory(), peak_of(evaluation.memory));
  std::size_t node_count = 0;
  for (const NodeChoice& choice : count_choices(model, plan, world)) node_count += choice.count;
  EXPECT_EQ(node_count, plan.size());
}

TEST(Shares, GiveTheSameChainAndTheSameRowsOfWeightsAsOneRank) {
  const Communicator world = Communicator::world();
  const TimeModel model(residual_chain(400, 3), deployment_on("a=4"));
  const BlockChain alone(model);
  const BlockChain together(model, world);
  ASSERT_EQ(together.block_count(), alone.block_count());
  for (std::size_t i = 0; i < alone.block_count(); ++i) {
    const auto patterns = alone.patterns_of(i);
    ASSERT_THAT(together.patterns_of(i), testing::ElementsAreArray(patterns));
    ASSERT_TRUE(together.patterns[patterns[0]] == alone.patterns[patterns[0]]);
  }

  const LazyList<PlacedTensor> weights = describe_sharding(model, random_plan_of(model)).parameters;
  std::vector<std::string> expected;
  for (const auto& fold : fold_tensors(weights)) expected.push_back(fold.name);
  std::vector<std::string> found;
  for (const auto& fold : fold_tensors_briefly(weights, world)) found.push_back(fold.name);
  EXPECT_EQ(found, world.rank() == 0 ? expected : std::vector<std::string>());
}

TEST(Shares, AreAllThatARankHoldsOfTheLiveRanges) {
  const Communicator world = Communicator::world();
  const PricedByTime priced(with_losses(residual_chain(2'500, 1), Phase::training),
                            deployment_on("a=2"));
  const TimeModel& model = *priced.timed();
  EXPECT_EQ(model.step().node_ranges.share_made(), 0);
  const BlockChain chain(model, world);
  ModelPlan plan{model.deployment(), {}};
  priced.describe(random_plan_of(model), world, plan);
  EXPECT_NEAR(model.step().node_ranges.share_made(), 1.0 / world.size(), 0.1);
  EXPECT_NEAR(model.step().edge_ranges.share_made(), 1.0 / world.size(), 0.1);
}

}  // namespace
}  // namespace shardwright
