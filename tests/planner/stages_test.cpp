// Pipelines as users meet them: the answers, the plan file, the other commands and the messages.
#include <numeric>

#include "cli/planning.h"
#include "support/repetitions.h"

namespace shardwright {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// A node of 8 devices has 100 Gb/s in all.
constexpr const char* kSlowNetwork =
    R"(--cluster '{"base": "h100", "levels": [)"
    R"({"name": "node", "devices": 8, "bytes_per_second": 450e9, "latency_seconds": 1e-6}, )"
    R"({"name": "network", "bytes_per_second": 1.5625e9, "latency_seconds": 5e-6}]}' )";

std::vector<double> by_part(const json::object& plan, std::string_view field) {
  std::vector<double> values;
  for (const json::value& part : plan.at("pipeline").at("parts").as_array()) {
    values.push_back(number(part.at(field)));
  }
  return values;
}

double sum_of(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end());
}

class Stages : public PlanningTest {
 protected:
  static constexpr const char* kFourStages =
      "--mesh data=2 --stages 4 --micro-batches 8 --dim batch=16,sequence=2048 --gap 0.05 --rounds "
      "4 ";

  json::object plan_with(const std::string& options) const {
    return solve(0, llama(10), kFourStages + options);
  }
  Outcome try_with(const std::string& options) const {
    return try_solving(llama(10), kFourStages + options);
  }
};

TEST_F(Stages, ShareOutTheWorkOfOneDeviceAndTakeGpipesClosedForm) {
  const Net net = stack(8, 8192, 4096);
  const std::string options = "--mesh x=1 --micro-batches 8 --optimizer sgd ";
  const json::object alone = solve_net(net, options);
  const json::object plan = solve_net(net, options + "--stages 4 --schedule gpipe");
  EXPECT_EQ(alone.at("format"), "shardwright-plan/1");
  EXPECT_EQ(plan.at("format"), "shardwright-plan/2");
  EXPECT_EQ(plan.at("status"), "optimal");
  EXPECT_NEAR(4 * figure(plan, "/breakdown/compute_seconds") / figure(alone, "/cost"), 1, 1e-9);
  EXPECT_THAT(by_part(plan, "layers"), testing::Each(2));
  const std::vector<double> forward = by_part(plan, "forward_seconds");
  const std::vector<double> backward = by_part(plan, "backward_seconds");
  const double round_trip =
      sum_of(forward) + sum_of(backward) + 2 * sum_of(by_part(plan, "send_seconds"));
  EXPECT_NEAR(figure(plan, "/pipeline/makespan_seconds"),
              round_trip + 7 * (std::ranges::max(forward) + std::ranges::max(backward)), 1e-12);
  EXPECT_EQ(figure(plan, "/pipeline/by_stage/1/bytes_handed_on"), 2 * 4.0 * 8192 * 4096);
}

TEST_F(Stages, Of1f1bKeepOneMicroBatchForEachLaterStage) {
  const json::object plan =
      solve_net(stack(8, 8192, 4096), "--mesh x=1 --micro-batches 8 --stages 4 --schedule 1f1b");
  const auto activations_of = [&](int stage) {
    return figure(plan, fmt::format("/pipeline/by_stage/{}/memory/activations", stage));
  };
  // A layer keeps its input and its product.
  EXPECT_GE(activations_of(1) - activations_of(2), 2 * 4.0 * 1024 * 4096);
  EXPECT_EQ(activations_of(1) - activations_of(2), activations_of(2) - activations_of(3));
  EXPECT_EQ(plan.at("peak_memory"),
            std::ranges::max(plan.at("pipeline").at("peak_memory").as_array(), {}, number));
}

TEST_F(Stages, HandOnASkipConnectionAndBothHoldATiedWeight) {
  Net net = stack(3, 4096, 1024);
  net.op("h.3.mm", "MatMul", {"h.2.act", "h.0.w"}).op("h.3.sum", "Add", {"h.3.mm", "h.0.act"});
  const json::object plan =
      solve_net(net, "--mesh x=1 --stages 4 --micro-batches 4 --schedule 1f1b");
  EXPECT_THAT(
      json::value_to<std::vector<std::string>>(plan.at("pipeline").at_pointer("/parts/2/receives")),
      testing::UnorderedElementsAre("h.0.act", "h.1.act"));
  constexpr double kWeightBytes = 4 * 1024 * 1024;
  for (const auto& [stage, shared] : {std::pair{0, kWeightBytes}, {1, 0}, {3, kWeightBytes}}) {
    const json::value& own = plan.at("pipeline").at("by_stage").at(stage);
    EXPECT_EQ(figure(own, "/memory/weights"), kWeightBytes) << stage;
    EXPECT_EQ(figure(own, "/bytes_for_shared_weights"), shared) << stage;
  }
  // Both copies accumulate gradients, which counts where memory is slow.
  solve_net(
      net,
      R"(--mesh x=2 --stages 2 --micro-batches 4 --cluster '{"base": "h100", "memory_bytes_per_second": 1e6}')");
}

TEST_F(Stages, AreNotUsedForASmallModelOnOneNode) {
  const Outcome outcome =
      try_solving(kLlamaConfig,
                  "--devices 8 --dim batch=32,sequence=8192 --stages auto --rounds 2 --gap 0.005");
  EXPECT_EQ(plan().at("format"), "shardwright-plan/1");
  EXPECT_THAT(outcome.output, HasSubstr("No plan with pipeline stages was found to be faster"));
}

TEST_F(Stages, SpanTheNodesOfASlowNetwork) {
  const std::string options = fmt::format(
      "--devices 32 --dim batch=128,sequence=4096 --rounds 2 --gap 0.05 --stack plain {}",
      kSlowNetwork);
  EXPECT_THAT(try_solving(example("llama-3-70b"), options).output,
              HasSubstr("try --devices 32 --stages auto"));
  const double unstaged = figure(plan(), "/cost");
  const json::object plan = solve(0, example("llama-3-70b"), options + "--stages auto");
  EXPECT_GE(figure(plan, "/pipeline/stages"), 4);
  EXPECT_LT(figure(plan, "/cost"), 0.6 * unstaged);
  EXPECT_GE(figure(plan, "/lower_bound"), 0.949 * figure(plan, "/cost"));
}

TEST_F(Stages, HaveFewerLayersBesideTheLossOfALargeVocabulary) {
  const json::object plan = solve(0, example("gemma-2-9b"),
                                  "--mesh data=1 --stages 4 --schedule 1f1b --micro-batches 32 "
                                  "--dim batch=32,sequence=2048 --gap 0.02 --rounds 2");
  const std::vector<double> layers = by_part(plan, "layers");
  EXPECT_LE(layers[3] + 3, layers[1]);
  EXPECT_LT(figure(plan, "/cost"),
            0.95 * figure(named(plan.at("baselines"), "uniform pipeline"), "/cost"));
}

TEST_F(Stages, RecomputeMoreEarlyIn1f1bWhenMemoryIsTight) {
  const json::object plan =
      solve(0, kLlamaConfig,
            "--mesh data=1 --stages 4 --schedule 1f1b --micro-batches 16 --dim "
            "batch=16,sequence=8192 --memory 52GiB --gap 0.02 --rounds 2");
  const std::vector<double> recomputed = by_part(plan, "layers_recomputed");
  EXPECT_TRUE(std::ranges::is_sorted(recomputed, std::greater{})) << json::value_from(recomputed);
  EXPECT_GE(recomputed[0], recomputed[3] + 3);
}

TEST_F(Stages, NeverMakeThePlanSlower) {
  int staged_count = 0;
  for (const std::string setting :
       {"--devices 4 --dim batch=8", "--devices 12 --dim batch=24 --memory 9GiB"}) {
    for (const char* cluster : {"", kSlowNetwork}) {
      const std::string options =
          fmt::format("{} --dim sequence=2048 --gap 0.01 --rounds 4 {}", setting, cluster);
      const double unstaged = figure(solve(0, llama(6), options), "/cost");
      const json::object plan = solve(0, llama(6), options + "--stages auto");
      EXPECT_LE(figure(plan, "/cost"), unstaged * (1 + 1e-9)) << options;
      if (plan.contains("pipeline")) ++staged_count;
    }
  }
  EXPECT_GE(staged_count, 1);
}

TEST_F(Stages, ChosenFreelyAreNoWorseThanAnyFixedChoice) {
  const Net net = stack(6, std::int64_t{12} * 1024, 16384);
  const std::string common =
      replaced(kSlowNetwork, R"("levels")", R"("fp32_flops_per_second": 1e13, "levels")") +
      "--stack plain ";
  const json::object chosen =
      solve_net(net, common + "--devices 24 --stages auto --micro-batches 12");
  double best = std::numeric_limits<double>::infinity();
  for (const char* fixed :
       {"1 --mesh a=3,b=8", "2 --mesh a=12", "2 --mesh a=3,b=4", "3 --mesh a=8", "3 --mesh a=2,b=4",
        "3 --mesh a=2,b=2,c=2", "6 --mesh a=4", "6 --mesh a=2,b=2"}) {
    best = std::min(
        best, figure(solve_net(net, common + "--micro-batches 12 --stages " + fixed), "/cost"));
  }
  EXPECT_LE(figure(chosen, "/cost"), best * (1 + 1e-6));
  EXPECT_GE(figure(chosen, "/lower_bound"), 0.99 * best);
  EXPECT_TRUE(chosen.contains("pipeline"));
}

const std::string kManyPipelines = fmt::format(
    "--devices 12 --stages auto --dim batch=24,sequence=2048 --memory 9GiB --gap 0.02 --rounds 3 "
    "--stack plain {}",
    kSlowNetwork);

TEST_F(Stages, DoNotDependOnRanksOrThreads) {
  expect_same_plan_on_any_ranks(llama(4), kManyPipelines, is_long_run());
  EXPECT_TRUE(plan().contains("pipeline"));
}

TEST_F(Stages, AreResumedFromACheckpoint) {
  const json::object unbroken = without_run(solve(0, llama(4), kManyPipelines));
  const std::string saving = kManyPipelines + "--checkpoint saved.h5";
  for (const char* seconds : {"0.001", "0.1", "0.2"}) {
    EXPECT_THAT(try_solving(llama(4), fmt::format("{} --stop-after {}", saving, seconds)).status,
                testing::AnyOf(75, 0));
  }
  EXPECT_THAT(run(0, "inspect saved.h5").output, HasSubstr("--stages auto"));
  EXPECT_TRUE(without_run(solve(2, llama(4), saving)) == unbroken);
  EXPECT_EQ(run(0, "inspect saved.h5 llama.json -o inspected.json").status, 0);
  EXPECT_EQ(run(0, "check llama.json inspected.json").status, 0);
}

TEST_F(Stages, AreInTheSummaryBesideThePlainerPlans) {
  EXPECT_THAT(try_with("--schedule 1f1b").output,
              AllOf(HasSubstr("pipeline parallel 4"), HasSubstr("pipeline bubble"),
                    HasSubstr("Stage  Layers  Recomputed"), HasSubstr("best plan without stages"),
                    HasSubstr("uniform pipeline"),
                    HasSubstr("hold only for these meshes: 4 stages on data=2, under 1f1b")));
}

TEST_F(Stages, AreCheckedInEveryClaim) {
  const json::object plan = plan_with("--schedule 1f1b");
  const auto error_with = [&](std::string_view pointer, const json::value& value) {
    json::value changed = plan;
    changed.at_pointer(pointer) = value;
    write("changed.json", json::serialize(changed));
    const Outcome outcome = run(0, "check llama.json changed.json");
    EXPECT_EQ(outcome.status, 2) << pointer;
    return outcome.errors;
  };
  EXPECT_THAT(error_with("/pipeline/peak_memory/2", 1), HasSubstr("peak_memory"));
  EXPECT_THAT(error_with("/pipeline/parts/1/forward_seconds", 0.5), HasSubstr("forward_seconds"));
  EXPECT_THAT(error_with("/pipeline/parts/1/stage", 2), HasSubstr("stage"));
  EXPECT_THAT(error_with("/operators/20/part", 3), HasSubstr("part"));
  error_with("/pipeline/schedule", "gpipe");
  error_with("/pipeline/schedule", "dualpipe");
  error_with("/pipeline/stages", 2);
  error_with("/pipeline/chunks", 1'000'000'000);
  error_with("/pipeline/micro_batches", 4);
  error_with("/format", "shardwright-plan/1");
}

TEST_F(Stages, OfAStoredPlanStillOpen) {
  const std::filesystem::path data = kRepository / "tests/data";
  const std::string stored = word(data / "mlp.plan-2.json");
  EXPECT_EQ(run(0, fmt::format("check {} {}", word(data / "released-0.1.0/inputs/mlp.graph.json"),
                               stored))
                .status,
            0);
  EXPECT_EQ(run(0, fmt::format("report {} -o page.html", stored)).status, 0);
}

TEST_F(Stages, KeepPins) {
  const json::object plan = plan_with("--pin '*.up_proj.weight=_,data'");
  for (const json::value& weight : ending_in(plan.at("parameters"), "up_proj.weight")) {
    EXPECT_EQ(layout_of(weight), "_,data");
  }
}

TEST_F(Stages, ThatDoNotFitAreExplained) {
  const Outcome outcome = try_with("--memory 5GiB");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.output, AllOf(HasSubstr("nothing fits"), HasSubstr("Largest at that peak")));
  EXPECT_EQ(run(0, "check llama.json plan.json").status, 3);
  EXPECT_EQ(
      try_with(fmt::format("--memory {:.0f}", figure(plan(), "/shortfall/least_memory"))).status,
      0);
}

TEST_F(Stages, HaveAFrontier) {
  const Outcome outcome =
      run(0, fmt::format("frontier {} {}--points 4 -o plans", word(llama(10)), kFourStages));
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  double last_peak = std::numeric_limits<double>::infinity();
  for (const char* name : {"plans/plan-1.json", "plans/plan-2.json", "plans/plan-3.json"}) {
    EXPECT_EQ(run(0, fmt::format("check llama.json {}", name)).status, 0);
    const json::value plan = json::parse(bytes_of(path(name)));
    EXPECT_EQ(figure(plan, "/pipeline/stages"), 4);
    EXPECT_LT(figure(plan, "/peak_memory"), last_peak);
    last_peak = figure(plan, "/peak_memory");
  }
}

TEST_F(Stages, ThatCannotBeAreRefusedWithTheRemedy) {
  for (const auto& [options, remedy] :
       {std::pair{"--devices 8 --stages 3", "divides --devices"},
        {"--mesh x=2 --stages auto", "add --devices"},
        {"--mesh x=2 --stages 0", "--stages"},
        {"--mesh x=1 --stages 9", "give fewer"},
        {"--mesh x=1 --stages 2 --schedule dualpipe", "zb-h1"},
        {"--mesh x=1 --stages 2 --schedule 1f1b --chunks 2", "leave out --chunks"},
        {"--mesh x=1 --stages 2 --schedule zb-v --phase inference", "gpipe"},
        {"--mesh x=1 --stages 2 --schedule interleaved --micro-batches 5", "multiple of 2"},
        {"--devices 4 --stages 2 --cost-model mindspore", "--stages"}}) {
    const Outcome outcome =
        try_solving(llama(4), fmt::format("--dim batch=20,sequence=128 {}", options));
    EXPECT_EQ(outcome.status, 2) << options;
    EXPECT_THAT(outcome.errors, HasSubstr(remedy)) << options;
  }
}

TEST_F(Stages, AreSuggestedForAnAxisWithTheirNameAndForAModelThatDoesNotFit) {
  const Outcome outcome = try_solving(
      llama(4), "--mesh PP=2,data=2 --dim batch=4,sequence=128 --memory 1GiB --rounds 1");
  EXPECT_THAT(outcome.errors, AllOf(HasSubstr("warning"), HasSubstr("--stages 2")));
  EXPECT_THAT(outcome.output, HasSubstr("try --devices 4 --stages auto"));
}

class StagesOfExportedModels : public Program<SharedFileTest> {};

TEST_F(StagesOfExportedModels, AreBalancedInEveryKindOfGraph) {
  for (const std::string name : {"resnet50", "t5-large", "gpt2", "mixtral-8x7b"}) {
    const json::object plan =
        solve(0, shared("models/" + name + ".onnx.gz"),
              "--mesh data=2 --stages 4 --micro-batches 16 --memory 1TiB --gap 0.1 --rounds 2");
    EXPECT_LT(figure(plan, "/breakdown/bubble_seconds"), 0.25 * figure(plan, "/cost")) << name;
    EXPECT_GE(figure(plan, "/lower_bound"), 0.8 * figure(plan, "/cost")) << name;
  }
}

}  // namespace
}  // namespace shardwright
