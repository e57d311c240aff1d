#include "cli/predicting.h"

namespace shardwright {
namespace {

using testing::HasSubstr;
using testing::Not;

class LauncherExport : public PredictingTest {
 protected:
  static constexpr std::string_view kSizes = "--dim batch=16,sequence=2048 ";
  static constexpr std::string_view kRopeBase = R"("rope_theta": 500000.0)";

  json::object plan_for(std::string_view launcher, std::string_view recipe,
                        std::string_view settings = kRopeBase) const {
    write("llama.json", replaced(bytes_of(llama(6)), kRopeBase, settings));
    return predict("llama.json", fmt::format("{} --for {} --recipe {}", kSizes, launcher, recipe));
  }

  Outcome exported(std::string_view launcher, const std::string& file) const {
    return run(0, fmt::format("export plan.json --to {} -o {}", launcher, file));
  }

  void expect_refusal(std::string_view launcher, const std::string& cause) const {
    const Outcome outcome = exported(launcher, "refused.py");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.errors, HasSubstr(cause));
    EXPECT_THAT(outcome.errors, HasSubstr(fmt::format("--for {}", launcher)));
    EXPECT_FALSE(exists(path("refused.py")));
  }
};

TEST_F(LauncherExport, ComesBackAsTheSameRecipeAndCost) {
  for (const auto& [launcher, recipe] :
       {std::pair{"megatron", "tp=2,pp=2,dp=2,layers=1:2:2:1,vp=2,zero=1,sequence_parallel=1"},
        {"megatron", "cp=2,dp=4,zero=3,shard_group=4,recompute=full"},
        {"deepspeed", "dp=8,zero=2,micro_batch=1,recompute=full"},
        {"deepspeed", "tp=2,dp=4,zero=1"}}) {
    const json::object first = plan_for(launcher, recipe);
    EXPECT_EQ(exported(launcher, "file").errors, "") << recipe;
    const Outcome again =
        try_predicting("llama.json", "--from file --devices 8 --dim sequence=2048");
    EXPECT_EQ(again.errors, "") << recipe;
    EXPECT_EQ(plan().at("launch"), first.at("launch"));
    EXPECT_EQ(plan().at("cost"), first.at("cost")) << recipe;
    EXPECT_EQ(plan().at("peak_memory"), first.at("peak_memory")) << recipe;
  }
}

TEST_F(LauncherExport, RefusesWhatTheLauncherCannotRun) {
  solve(0, llama(1), std::string(kSizes) + "--mesh data=8 --rounds 1");
  expect_refusal("megatron", "free search");
  try_predicting(llama(1), std::string(kSizes) + "--recipe dp=8 --memory 1GiB");
  expect_refusal("deepspeed", "no plan that fits");
  plan_for("megatron", "dp=8,zero=1");
  expect_refusal("torchtitan", "torchtitan cannot run this layout: it has FSDP");
}

TEST_F(LauncherExport, RefusesARecipeThatIsNotThePlans) {
  const json::object truth = plan_for("megatron", "tp=2,pp=2,dp=2");
  const std::string recipe(truth.at("launch").at("recipe").as_string());
  for (const auto& [from, to, what] : {std::tuple{"dp=2", "dp=4", "devices"},
                                       {"micro_batch=1", "micro_batch=2", "micro-batches"},
                                       {"tp=2", "cp=2", "mesh"},
                                       {"layers=3*2", "layers=3:4", "layers"}}) {
    json::object edited = truth;
    edited.at("launch").as_object()["recipe"] = replaced(recipe, from, to);
    write("plan.json", json::serialize(edited));
    expect_refusal("megatron", fmt::format("contradicts the plan's {}", what));
  }
}

TEST_F(LauncherExport, WarnsOfAnotherStackAndOfSettingsLeftOut) {
  plan_for("deepspeed", "dp=8,zero=3",
           R"("rope_scaling": {"type": "dynamic", "factor": 2}, "attention_dropout": 0.1)");
  for (const char* launcher : {"megatron", "torchtitan", "maxtext"}) {
    const Outcome outcome = exported(launcher, "file");
    EXPECT_EQ(outcome.status, 0);
    for (const char* part :
         {"stack deepspeed", "rope_scaling", "attention_dropout", "rope_theta"}) {
      EXPECT_THAT(outcome.errors, HasSubstr(part)) << launcher;
    }
  }
}

// The printed command runs, with a torchrun that only shows its arguments.
TEST_F(LauncherExport, KeepsTextFromTheUserAsText) {
  plan_for("megatron", "pp=2,dp=4,layers=4:2",
           R"json("_name_or_path": "$(touch ran)", "rope_scaling": {"type": "$(touch ran)"})json");
  permissions(write("torchrun", "#!/bin/sh\nprintf '[%s]' \"$@\"\n"),
              std::filesystem::perms::owner_all);
  const std::string printed = exported("megatron", R"(./"it's \$(touch ran).args")").output;
  const std::size_t start = printed.find("\n\n  ") + 4;
  const Outcome started = shell(
      fmt::format("(PATH=.:$PATH; {})", printed.substr(start, printed.find('\n', start) - start)));
  EXPECT_THAT(started.output, HasSubstr("[--nproc-per-node][8][pretrain_gpt.py][--tensor"));
  EXPECT_THAT(started.output, HasSubstr("[--pipeline-model-parallel-layout][Et*4|t*2L]"));
  EXPECT_FALSE(exists(path("ran")));
  EXPECT_EQ(exported("torchtitan", "run.py").status, 0);
  EXPECT_THAT(bytes_of(path("run.py")), Not(HasSubstr("touch")));
}

TEST_F(LauncherExport, DeepSpeedTakesAGraph) {
  const json::object first = predict(kMlp, "--for deepspeed --recipe dp=2,zero=2");
  EXPECT_EQ(exported("deepspeed", "file.json").status, 0);
  EXPECT_EQ(predict(kMlp, "--from file.json").at("cost"), first.at("cost"));
  write("file.json", R"({"train_batch_size": 6})");
  EXPECT_EQ(try_predicting(kMlp, "--from file.json --devices 2").status, 2);
  EXPECT_THAT(exported("megatron", "file").errors, HasSubstr("config.json"));
}

TEST_F(LauncherExport, APredictionNamesABrokenRuleAndAnotherModel) {
  EXPECT_THAT(try_predicting(llama(2), std::string(kSizes) + "--for megatron --recipe tp=3").errors,
              HasSubstr("warning: Megatron cannot run this layout: tp must divide"));
  const Outcome other =
      try_predicting(llama(2), "--from " + word(kRepository / "examples/llama-3-70b.args"));
  EXPECT_EQ(other.status, 2);
  EXPECT_THAT(other.errors, HasSubstr("give the config.json of this model"));
}

}  // namespace
}  // namespace shardwright
