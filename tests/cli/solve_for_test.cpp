#include <gmock/gmock.h>

#include "cli/predicting.h"

namespace shardwright {
namespace {

using testing::HasSubstr;
using testing::Not;

class SolveFor : public PredictingTest {
 protected:
  const std::filesystem::path llama = example("llama-3-8b");
  const std::string step = "--dim batch=16,sequence=4096";

  Outcome try_solving(const std::string& options) const {
    return run(0, fmt::format("solve {} {} -o plan.json {}", word(llama), step, options));
  }
};

TEST_F(SolveFor, GivesARecipeThatPredictPricesAlike) {
  for (const char* launcher : {"megatron", "torchtitan", "deepspeed", "maxtext"}) {
    const std::string options = fmt::format("{} --for {} --memory 45GiB", step, launcher);
    const json::object found = solve(0, llama, options + " --devices 4");
    EXPECT_EQ(found.at("options").at("stack").at("name"), launcher);
    const std::string recipe(found.at("launch").at("recipe").as_string());
    const json::object given = predict(llama, fmt::format("{} --recipe '{}'", options, recipe));
    EXPECT_EQ(given.at("cost"), found.at("cost")) << recipe;
    EXPECT_EQ(given.at("peak_memory"), found.at("peak_memory")) << recipe;
  }
}

TEST_F(SolveFor, GivesTheSamePlanOnAnyRanks) {
  expect_same_plan_on_any_ranks(llama, step + " --for megatron --devices 8 --rounds 1", false);
}

TEST_F(SolveFor, NamesTheLayoutTheRunnersUpAndTheGainOfAFreePlan) {
  const std::string summary = try_solving("--for Megatron --devices 8").output;
  EXPECT_THAT(summary, testing::ContainsRegex("^Layout +.*DP [1-8], micro-batch"));
  EXPECT_THAT(summary, testing::ContainsRegex("% +[0-9.]+ GiB +[0-9.]+ m?s more "));
  EXPECT_THAT(summary, HasSubstr("An unrestricted search of"));
  EXPECT_EQ(plan().at("launch").at("runners_up").as_array().size(), 4);
}

TEST_F(SolveFor, KeepsWhatTheOptionsFix) {
  const json::object found = solve(
      0, llama,
      step +
          " --for megatron --devices 8 --stages 4 --chunks 2 --micro-batches 8 --recompute always");
  EXPECT_EQ(found.at("pipeline").at("stages"), 4);
  EXPECT_EQ(found.at("pipeline").at("chunks"), 2);
  EXPECT_EQ(found.at("pipeline").at("micro_batches"), 8);
  EXPECT_THAT(json::serialize(found.at("launch").at("recipe")), HasSubstr("recompute=full"));
}

TEST_F(SolveFor, SaysWhyThereIsNoLayout) {
  const Outcome small = try_solving("--for megatron --devices 1");
  EXPECT_EQ(small.status, 3);
  EXPECT_THAT(small.output, HasSubstr("none of its layouts fits"));
  EXPECT_EQ(run(0, fmt::format("check {} plan.json", word(llama))).status, 3);
  EXPECT_THAT(try_solving("--for deepspeed --devices 7").output,
              HasSubstr("no degrees for 7 devices"));
  EXPECT_EQ(plan().at("status"), "infeasible");
}

TEST_F(SolveFor, NamesTheOptionThatLeavesNoLayout) {
  for (const auto& [options, option] :
       {std::pair{"--for deepspeed --stages 2", "--stages"},
        {"--for deepspeed --recompute selective", "--recompute"},
        {"--for deepspeed --micro-batches 7", "--micro-batches"},
        {"--for megatron --stages 2 --schedule zb-v", "--schedule"}}) {
    const Outcome outcome = try_solving(fmt::format("--devices 8 {}", options));
    EXPECT_EQ(outcome.status, 3) << options;
    EXPECT_THAT(outcome.output, HasSubstr(fmt::format("on 8 devices with the given {}", option)));
  }
}

TEST_F(SolveFor, WarnsOfAScheduleThatItCannotRun) {
  EXPECT_THAT(try_solving("--for megatron --devices 8 --schedule zb-v").errors,
              HasSubstr("no pipeline with the given --schedule"));
  EXPECT_THAT(try_solving("--for megatron --devices 8 --schedule 1f1b").errors,
              Not(HasSubstr("--schedule")));
}

TEST_F(SolveFor, CheckOfARecipeThatDoesNotFitLeavesNothingUnverified) {
  const std::string recipe = "--recipe dp=2 --time-limit 0.1 -o large.json";
  ASSERT_EQ(run(0, fmt::format("predict {} {} {}", word(llama), step, recipe)).status, 3);
  EXPECT_THAT(run(0, fmt::format("check {} large.json", word(llama))).output,
              AllOf(HasSubstr("it does not fit"), Not(HasSubstr("Not verified"))));
}

TEST_F(SolveFor, AFrontierIsForOneNumberOfDevices) {
  const Outcome outcome = run(0, fmt::format("frontier {} {} --devices fewest", word(llama), step));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.errors, HasSubstr("for one number of devices"));
}

TEST_F(SolveFor, RefusesWhatItCannotDo) {
  for (const auto& [options, cause] :
       {std::pair{"--for nemo --devices 8", "--for must be megatron"},
        {"--for megatron --mesh data=8", "leave out --mesh"},
        {"--for megatron --devices 8 --phase inference", "are for training"},
        {"--devices 8 --price 2", "add --tokens"},
        {"--devices 8 --tokens 15X", "such as 15T"},
        {"--devices fewest --checkpoint c.h5", "without one"}}) {
    const Outcome outcome = try_solving(options);
    EXPECT_EQ(outcome.status, 2) << options;
    EXPECT_THAT(outcome.errors, HasSubstr(cause));
  }
}

TEST_F(SolveFor, CheckFindsALaunchThatIsNotThePlan) {
  const json::object honest = predict(llama, step + " --recipe tp=2,pp=2,dp=2,zero=1,layers=17:15");
  for (const auto& [recipe, cause] :
       {std::pair{"tp=2,pp=2,dp=2,schedule=1f1b,layers=16:16,micro_batch=1,zero=1", "cuts"},
        {"tp=2,pp=2,dp=2,schedule=1f1b,layers=17:15,micro_batch=2,zero=1", "micro-batches"},
        {"tp=2,pp=2,dp=2,schedule=1f1b,layers=17:15,micro_batch=1,zero=3", "is not sharded as"},
        {"tp=4,pp=2,dp=1,schedule=1f1b,layers=17:15,micro_batch=2,zero=1", "mesh"}}) {
    json::object edited = honest;
    edited["launch"].as_object()["recipe"] = recipe;
    write("edited.json", json::serialize(edited));
    EXPECT_THAT(run(0, fmt::format("check {} edited.json", word(llama))).errors, HasSubstr(cause));
  }
}

TEST_F(SolveFor, TheFewestDevicesAreTheFirstThatFit) {
  for (const char* options : {"--for megatron --memory 30GiB", "--memory 60GiB --gap 0.05"}) {
    const json::object found =
        solve(0, llama, fmt::format("{} --devices fewest {}", step, options));
    const std::int64_t count = found.at("least_devices").as_int64();
    EXPECT_GT(count, 2);
    EXPECT_THAT(try_solving(fmt::format("--devices fewest {}", options)).output,
                testing::ContainsRegex(fmt::format("Fewest devices +{}  proved", count)));
    for (std::int64_t fewer = 1; fewer < count; ++fewer) {
      EXPECT_EQ(try_solving(fmt::format("--devices {} --time-limit 1 {}", fewer, options)).status,
                3);
    }
  }
}

TEST(PredictOptions, AGivenGapIsKept) {
  for (const auto& [option, gap] : {std::pair{"", 0.02}, {"--gap 0.001", 0.001}}) {
    const Command command = command_from(fmt::format("predict m.json --recipe dp=2 {}", option));
    EXPECT_EQ(std::get<PredictRequest>(command).solve.search.gap, gap);
  }
}

TEST_F(SolveFor, CountsTheDaysAndTheCostOfARun) {
  const json::object found =
      predict(llama, step + " --recipe dp=8,zero=3 --tokens 1.5B --price 2.5");
  const json::value& whole = found.at("training_run");
  const double hours = 22'889 * number(found.at("cost")) / 3600;  // 1.5e9 / 65,536, rounded up.
  EXPECT_EQ(whole.at("steps"), 22'889);
  EXPECT_NEAR(number(whole.at("days")), hours / 24, 1e-9);
  EXPECT_NEAR(number(whole.at("device_hours")), 8 * hours, 1e-9);
  EXPECT_NEAR(number(whole.at("cost")), 20 * hours, 1e-9);
}

TEST_F(SolveFor, AScalingTableHasThePlanOfEachCount) {
  const Outcome table =
      run(0, fmt::format("scaling {} {} --for torchtitan --devices 8,1,4 -o plans "
                         "--tokens 1B",
                         word(llama), step));
  ASSERT_EQ(table.status, 0) << table.errors;
  EXPECT_THAT(table.output,
              testing::ContainsRegex("\n1 +no plan .infeasible.*\n4 +[0-9.]+ s +100% "));
  EXPECT_THAT(table.output, Not(HasSubstr("Cost")));
  const json::value eight = json::parse(bytes_of(path("plans/plan-8.json")));
  EXPECT_EQ(eight.at("cost"), solve(0, llama, step + " --for torchtitan --devices 8").at("cost"));
  EXPECT_EQ(run(0, fmt::format("check {} plans/plan-4.json", word(llama))).status, 0);
}

}  // namespace
}  // namespace shardwright
