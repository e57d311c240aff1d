// Pins, micro-batches, recomputation, meshes, frontiers, and what is said when nothing fits.
#include "cli/planning.h"

namespace shardwright {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Choices : public PlanningTest {
 protected:
  static constexpr const char* kSizes = "--dim batch=32 --dim sequence=2048 --rounds 20 ";
  static constexpr const char* kMesh = "--mesh data=2,model=4 ";

  json::object plan_with(const std::string& options) const {
    return solve(0, llama(4), std::string(kSizes) + kMesh + options);
  }
  Outcome try_with(const std::string& options) const {
    return try_solving(llama(4), std::string(kSizes) + kMesh + options);
  }
};

TEST_F(Choices, PinsHoldForWeightsInputsOutputsAndInnerTensors) {
  const json::object plan = solve_net(stack(3, 4096, 1024),
                                      "--mesh a=2,b=4 --pin '*.w=b,a' --pin 'h.1.w=_,_' --pin "
                                      "'x=_,b' --pin 'h.2.act=_,a+b' --pin 'h.0.act=b,a'");
  EXPECT_EQ(layout_of(named(plan.at("parameters"), "h.0.w")), "b,a");
  EXPECT_EQ(layout_of(named(plan.at("parameters"), "h.1.w")), "_,_");
  EXPECT_EQ(layout_of(named(plan.at("tensors"), "x")), "_,b");
  EXPECT_EQ(layout_of(named(plan.at("tensors"), "h.2.act")), "_,a+b");
  EXPECT_EQ(layout_of(named(plan.at("tensors"), "h.0.act")), "b,a");
  EXPECT_GT(figure(plan, "/cost"),
            figure(solve_net(stack(3, 4096, 1024), "--mesh a=2,b=4"), "/cost"));
}

TEST_F(Choices, BadChoicesAreRefusedWithTheirCause) {
  for (const auto& [options, cause] :
       {std::pair{"--pin 'nothing*=_,_'", "matches no"},
        {"--pin '*.q_proj.weight=rack,_'", "rack"},
        {"--pin '*.q_proj.weight=data'", "one entry for each dimension"},
        {"--pin '*.q_proj.weight=data,data'", "data"},
        {"--pin weight", "GLOB=LAYOUT"},
        {"--micro-batches 5", "divides"},
        {"--micro-batches 0", "--micro-batches"},
        {"--recompute maybe", "never, auto, always or selective"},
        {"--optimizer lion", "adam"},
        {"--precision int4", "bf16"},
        {"--devices 9", "--devices and --mesh"}}) {
    const Outcome outcome = try_with(options);
    EXPECT_EQ(outcome.status, 2) << options;
    EXPECT_THAT(outcome.errors, HasSubstr(cause));
  }
}

TEST_F(Choices, MicroBatchesDivideActivationsAndRepeatTheMovesOfShardedWeights) {
  const json::object one = plan_with("--memory 1TiB --stack plain");
  const json::object four = plan_with("--memory 1TiB --stack plain --micro-batches 4");
  const auto ratio = [&](const char* baseline, const std::string& field) {
    const auto of = [&](const json::object& plan) {
      return figure(named(plan.at("baselines"), baseline), "/breakdown/" + field);
    };
    return of(four) / of(one);
  };
  EXPECT_NEAR(ratio("data parallel", "memory/activations"), 0.25, 0.01);
  EXPECT_NEAR(ratio("data parallel", "bytes_sent/all-reduce"), 1, 1e-9);
  EXPECT_NEAR(ratio("FSDP", "bytes_sent/all-gather"), 4, 0.01);
  EXPECT_NEAR(ratio("FSDP", "bytes_sent/reduce-scatter"), 4, 0.01);
  EXPECT_NEAR(ratio("FSDP", "model_flops"), 1, 1e-9);
}

TEST_F(Choices, RecomputingCostsOneForwardPassOfEachLayerAndKeepsItsInput) {
  const auto per_layer = [&](const std::string& options, const char* field) {
    const auto of = [&](int layers) {
      return figure(solve(0, llama(layers),
                          "--mesh x=1 --memory 1TiB --dim batch=1 --dim sequence=8192 " + options),
                    field);
    };
    return of(5) - of(4);
  };
  const char* seconds = "/breakdown/compute_seconds";
  EXPECT_NEAR((per_layer("--recompute always", seconds) - per_layer("--recompute never", seconds)) /
                  per_layer("--phase inference", seconds),
              1, 1e-6);
  EXPECT_EQ(per_layer("--recompute always", "/breakdown/memory/activations"), 2 * 8192 * 4096);
}

TEST_F(Choices, OptimizersAndPrecisionsSetTheBytesOfEachWeight) {
  for (const auto& [options, bytes] :
       {std::pair{"", 16},
        {"--precision bf16", 18},
        {"--precision fp16", 16},
        {"--precision bf16 --gradient-precision bf16", 16},
        {"--precision bf16 --stack plain", 16},
        {"--optimizer sgd", 8},
        {"--optimizer momentum", 12},
        {"--precision bf16 --optimizer adam-8bit", 12},
        {"--precision bf16 --stack plain --gradient-precision fp32", 18}}) {
    const json::value memory = solve_net(stack(1, 8, 64), fmt::format("--mesh x=1 {}", options))
                                   .at("breakdown")
                                   .at("memory");
    EXPECT_EQ(
        figure(memory, "/weights") + figure(memory, "/gradients") + figure(memory, "/optimizer"),
        bytes * 64 * 64)
        << options;
  }
}

TEST_F(Choices, NoMeshThatWasTriedBeatsTheChosenOneOrItsOwnBound) {
  const std::string options = "--dim batch=48 --dim sequence=2048 --memory 9GiB --rounds 40 ";
  const json::object chosen = solve(0, llama(4), options + "--devices 24");
  const json::array& meshes = chosen.at("meshes").as_array();
  ASSERT_GT(meshes.size(), 8);
  for (const json::value& tried : std::span(meshes.data(), 8)) {
    const Outcome outcome =
        try_solving(llama(4), fmt::format("{}--mesh {} --micro-batches {}", options,
                                          tried.at("mesh").as_string().c_str(),
                                          figure(tried, "/micro_batches")));
    if (outcome.status == 3) continue;
    EXPECT_LE(figure(chosen, "/cost"), 1.005 * figure(plan(), "/cost")) << tried;
    EXPECT_LE(figure(tried, "/lower_bound"), figure(plan(), "/cost")) << tried;
  }
}

TEST_F(Choices, TheBoundHoldsForEveryNumberOfMicroBatches) {
  // Three fit and split evenly in the first case. In the second, the sequence must be split.
  for (const auto& [batch, memory] : {std::pair{24, "12GiB"}, {8, "6GiB"}}) {
    const std::string options = fmt::format(
        "--mesh x=8 --dim batch={} --dim sequence=4096 --recompute never --rounds 30 --memory {} "
        "--micro-batches ",
        batch, memory);
    const json::object chosen = solve(0, llama(4), options + "auto");
    EXPECT_GT(figure(chosen, "/options/micro_batches"), 1);
    for (int count = 1; count <= batch; ++count) {
      if (batch % count != 0 || try_solving(llama(4), options + std::to_string(count)).status == 3)
        continue;
      EXPECT_LE(figure(chosen, "/lower_bound"), figure(plan(), "/cost")) << count;
      EXPECT_LE(figure(chosen, "/cost"), 1.01 * figure(plan(), "/cost")) << count;
    }
  }
}

TEST_F(Choices, StateThatFitsOnNoMeshIsProvedSoWithoutASearch) {
  EXPECT_EQ(try_solving(example("llama-3-70b"),
                        "--devices 8 --dim batch=8 --dim sequence=1024 --rounds 1")
                .status,
            3);
  EXPECT_EQ(plan().at("status"), "infeasible");
  EXPECT_NEAR(figure(plan(), "/shortfall/proved_too_little"), 18 * 70'553'706'496.0 / 8, 2);
}

TEST_F(Choices, ComputeHidesNoMoreTrafficThanItTakesItself) {
  const auto fully_sharded = [&](const std::string& options) {
    return solve(
        0, llama(4),
        "--mesh x=64 --pin '*_proj.weight=x,_' --pin '*_proj=x,_,_' --dim batch=64 --rounds 5 " +
            options + kFlatRates);
  };
  const json::object short_one = fully_sharded("--dim sequence=1024");
  const double traffic = figure(short_one, "/pace/simulated_communication_seconds");
  EXPECT_GT(traffic, 2 * figure(short_one, "/breakdown/compute_seconds"));
  EXPECT_GE(figure(short_one, "/cost"), traffic);
  const json::object long_one = fully_sharded("--dim sequence=16384");
  EXPECT_NEAR(figure(long_one, "/breakdown/communication_seconds") /
                  figure(long_one, "/pace/simulated_communication_seconds"),
              0.25, 0.05);
}

TEST_F(Choices, TheProfileAddsUpToThePlan) {
  const json::object plan = plan_with("--memory 12GiB --micro-batches 2");
  double by_layer = 0;
  for (const json::value& one : plan.at("seconds_by_layer").as_array()) {
    by_layer += figure(one, "/compute_seconds") + figure(one, "/communication_seconds");
  }
  EXPECT_NEAR(by_layer / figure(plan, "/cost"), 1, 1e-9);
  double by_collective = 0;
  for (const auto& one : plan.at("seconds_by_collective").as_object())
    by_collective += number(one.value());
  EXPECT_NEAR(by_collective / figure(plan, "/breakdown/communication_seconds"), 1, 1e-9);
  std::vector<double> memory(plan.at("memory_over_step").at("weights").as_array().size());
  for (const auto& kind : plan.at("memory_over_step").as_object()) {
    for (std::size_t i = 0; i < memory.size(); ++i) memory[i] += number(kind.value().at(i));
  }
  EXPECT_EQ(std::ranges::max(memory), figure(plan, "/peak_memory"));
}

const std::string kManyMeshes =
    "--devices 6 --dim batch=12 --dim sequence=2048 --memory 8GiB --gap 0 --rounds 6";

TEST_F(Choices, TheChosenMeshDoesNotDependOnRanksOrThreads) {
  expect_same_plan_on_any_ranks(llama(2), kManyMeshes);
}

TEST_F(Choices, ASearchOverMeshesResumesFromItsCheckpoint) {
  const json::object unbroken = without_run(solve(0, llama(2), kManyMeshes));
  const std::string saving = kManyMeshes + " --checkpoint saved.h5";
  EXPECT_EQ(try_solving(llama(2), saving + " --stop-after 0.001").status, 75);
  EXPECT_EQ(run(0, "inspect saved.h5 llama.json").status, 0);
  const json::object resumed = solve(2, llama(2), saving);
  EXPECT_GT(figure(resumed, "/run/first_round"), 0);
  EXPECT_TRUE(without_run(resumed) == unbroken);
}

TEST_F(Choices, TheSummarySuggestsMicroBatchesOnlyIfTheWholeBatchDidNotFit) {
  const auto summary_with = [&](const std::string& more) {
    return try_solving(llama(2), "--dim batch=8,sequence=2048 --memory 1MiB " + more).output;
  };
  const auto suggests = HasSubstr("try --micro-batches auto");
  EXPECT_THAT(summary_with("--mesh data=1"), suggests);
  EXPECT_THAT(summary_with("--mesh data=2"), AllOf(suggests, HasSubstr("--stages auto")));
  EXPECT_THAT(summary_with("--mesh data=2 --micro-batches 2"), testing::Not(suggests));
}

TEST_F(Choices, TheSummarySpeaksOfTokensUtilisationAndRecipes) {
  EXPECT_THAT(try_with("").output,
              AllOf(HasSubstr("Tokens per second"), HasSubstr("MFU"), HasSubstr("exposed"),
                    HasSubstr("FSDP"), HasSubstr("nearest uniform recipe"),
                    HasSubstr("Pipeline stages were not searched")));
  const json::object result = plan();
  const double seconds = figure(result, "/cost");
  EXPECT_NEAR(figure(result, "/pace/tokens_per_second") * seconds, 32 * 2048, 1e-3);
  EXPECT_NEAR(figure(result, "/pace/model_flops_utilisation") * 8 * 989e12 * seconds /
                  figure(result, "/breakdown/model_flops"),
              1, 1e-9);
  EXPECT_GT(figure(result, "/pace/simulated_exposed_seconds"), 0);
  EXPECT_LT(figure(result, "/pace/simulated_exposed_seconds"),
            figure(result, "/pace/simulated_communication_seconds"));
}

TEST_F(Choices, WhenNothingFitsTheLeastMemoryThatIsNamedWillDo) {
  const Outcome outcome = try_with("--memory 1GiB");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.output,
              AllOf(HasSubstr("nothing fits"), HasSubstr("try --micro-batches auto"),
                    HasSubstr("optimizer"), HasSubstr("Largest at that peak")));
  const auto least = static_cast<std::int64_t>(figure(plan(), "/shortfall/least_memory"));
  EXPECT_TRUE(plan().at("shortfall").at("pins").as_array().empty());
  EXPECT_EQ(try_with(fmt::format("--memory {}", least)).status, 0);
  EXPECT_EQ(try_with(fmt::format("--memory {}", least * 98 / 100)).status, 3);
}

TEST_F(Choices, ThePinThatLeavesNoRoomIsNamed) {
  const Outcome outcome =
      try_with("--memory 12GiB --pin '*.k_proj.weight=_,_' --pin 'logits=_,_,_'");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.output, HasSubstr("there is a plan without --pin 'logits=_,_,_'."));
}

TEST_F(Choices, AFrontierTradesTimeForMemory) {
  const Outcome outcome =
      run(2, fmt::format("frontier {} {}{}--points 5 -o plans", word(llama(4)), kSizes, kMesh));
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  std::vector<json::value> plans;
  for (int i = 1; exists(path(fmt::format("plans/plan-{}.json", i))); ++i) {
    const std::string name = fmt::format("plans/plan-{}.json", i);
    EXPECT_THAT(outcome.output, HasSubstr(name));
    EXPECT_EQ(run(0, "check llama.json " + name).status, 0);
    plans.push_back(json::parse(bytes_of(path(name))));
  }
  ASSERT_GE(plans.size(), 4);
  EXPECT_EQ(plans[0].at("cost"), plan_with("").at("cost"));
  for (std::size_t i = 1; i < plans.size(); ++i) {
    EXPECT_GT(figure(plans[i], "/cost"), figure(plans[i - 1], "/cost"));
    EXPECT_LT(figure(plans[i], "/peak_memory"), figure(plans[i - 1], "/peak_memory"));
  }
}

TEST_F(Choices, AnOperatorWithoutARuleRunsWholeWithOneWarning) {
  Net net = stack(1, 4096, 1024);
  net.op("a", "Odd", {"h.0.act"}, R"("shape": [4096, 1024])")
      .op("b", "Odd", {"a"}, R"("shape": [4096, 1024])");
  EXPECT_THAT(try_solving(write("odd.json", net.text()), "--mesh x=8").errors,
              HasSubstr("Odd (2)"));
  EXPECT_EQ(strategy_of(plan(), "b"), "[[1,1]]");
}

}  // namespace
}  // namespace shardwright
