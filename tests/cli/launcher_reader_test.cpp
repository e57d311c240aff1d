#include "io/launchers/launcher_reader.h"

#include <fmt/format.h>

#include "io/launchers/megatron_layout.h"
#include "support/files.h"

namespace shardwright {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class LauncherReader : public testing::Test {
 protected:
  LauncherReader() {
    options.devices = 64;
    options.step.stack = "megatron";  // Then a missing overlap is the user's own business.
  }

  StatedLaunch read(std::string_view text) {
    InputFile file(view_bytes(text));
    warnings.clear();
    return read_launcher_file(file, options,
                              [&](const std::string& warning) { warnings.push_back(warning); });
  }
  std::string recipe(std::string_view text) { return recipe_text(read(text).recipe); }
  std::string error(std::string_view text) {
    return error_of([&] { read(text); });
  }
  // Adds what every list of Megatron's arguments has.
  static std::string megatron(std::string_view flags) {
    return fmt::format("--micro-batch-size 1 --bf16 {}", flags);
  }
  static std::string script(std::string_view lines, std::string_view flags) {
    return fmt::format("{}\npython pretrain_gpt.py {}\n", lines, megatron(flags));
  }

  ProblemOptions options;
  std::vector<std::string> warnings;
};

TEST_F(LauncherReader, TakesEveryWayToWriteAFlag) {
  const std::string tp = "--tensor-model-parallel-size";
  for (const std::string& text : {
           megatron(tp + " 4"),
           megatron(tp + "=4"),
           megatron(tp + " '4'"),
           megatron("\r\n" + tp + "\r\n4\r\n"),
           megatron(fmt::format("\\\r\n  {0} \\\n 4 # {0} 2, if it's small", tp)),
           script("export TP=4", tp + " $TP"),
           script("A=4; B=\"$A\"", tp + "=${B}"),
           script("TP=${TP:-4}", tp + " \"$TP\""),
           script("TP=4\nTP=${TP:-2}", tp + " ${TP}"),
           script("ARGS=\"\n  " + tp + " 4 \\\n\"", "$ARGS"),
           script("ARGS=(\n # None (yet).\n)\nARGS+=(" + tp + " 4)", "\"${ARGS[@]}\""),
           script(fmt::format("A=({0} 4)\nUNUSED=({0} 2)", tp), "${A[*]}"),
           script("echo usage: " + tp + " N", tp + " 4 2>&1 | tee log"),
           script("A='" + tp + " 4'\nif [ -n \"$X\" ]; then A=\"$A --log-throughput\"; fi", "$A"),
           "CMD=\"python x.py " + megatron(tp + " 4") + "\"\nsrun bash -c \"$CMD\"",
           "ARGS=(" + megatron(tp + " 4") + ")",
       }) {
    EXPECT_EQ(recipe(text), "tp=4,dp=16,micro_batch=1") << text;
    EXPECT_THAT(warnings, IsEmpty()) << text;
  }
}

TEST_F(LauncherReader, NamesTheLineOfWhatItCannotWorkOut) {
  const std::string flag = "--tensor-model-parallel-size $TP";
  EXPECT_THAT(error(script("", flag)),
              HasSubstr("line 2: --tensor-model-parallel-size depends on $TP"));
  EXPECT_THAT(error(script("TP=$((2 * 4))", flag)), HasSubstr("line 1: "));
  EXPECT_THAT(error(script("TP=`nproc`", flag)), HasSubstr("cannot be worked out"));
  for (const char* lines : {"TP=2\nif true; then TP=4; fi", "TP=2\n[ -n \"$BIG\" ] && TP=4",
                            "case $SIZE in\n 7b) TP=1 ;;\n *) TP=4 ;;\nesac"}) {
    EXPECT_THAT(error(script(lines, flag)), HasSubstr("depends on a condition")) << lines;
  }
  EXPECT_THAT(error(script("if x; then\nA+=(--fp8-format hybrid)\nfi", "${A[@]}")),
              HasSubstr("line 2: --fp8-format depends on a condition"));
  EXPECT_THAT(error(script("A=\"open", "")), HasSubstr("line 1: this \" is never closed"));
  EXPECT_THAT(error(megatron("–context-parallel-size 2")), HasSubstr("is not a flag"));
  EXPECT_THAT(error(megatron("--seq-length 4,096")), HasSubstr("whole number"));
  EXPECT_THAT(error(megatron("--seq-length")), HasSubstr("has no value"));
  EXPECT_THAT(error("hello"), HasSubstr("no --micro-batch-size"));
  std::string doubling = "A=x\n";
  for (int i = 0; i < 60; ++i) doubling += "A=\"$A $A\"\n";
  EXPECT_THAT(error(doubling), HasSubstr("too much text"));
}

TEST_F(LauncherReader, WarnsOfWhatItLeavesOut) {
  read(megatron("--optimizer-cpu-offload"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("line 1: --optimizer-cpu-offload changes the time")));
  read(megatron("$MORE --data-path $DATA"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("does not set $MORE")));
  EXPECT_EQ(read(megatron("--seq-length 8\n--seq-length 16")).sequence, 16);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("also given on line 1")));
  read(megatron("--recompute-granularity full --recompute-method block"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("every layer")));
  options.step.stack.reset();
  read(megatron("--use-distributed-optimizer --overlap-grad-reduce"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("counts on --overlap-param-gather,")));
}

TEST_F(LauncherReader, FindsTheLayersOfEachPart) {
  const auto flags = [](std::string_view more) {
    return megatron(fmt::format("--pipeline-model-parallel-size 4 {}", more));
  };
  const auto layers = [&](std::string_view more) {
    return layers_text(read(flags(more)).recipe.layers);
  };
  EXPECT_EQ(layers("--pipeline-model-parallel-layout 'Et*7|(t*9|)*2t*7L'"), "7:9*2:7");
  EXPECT_EQ(layers("--pipeline-model-parallel-layout E|(tt|)*6,m,L"), "0:2*6:0");
  EXPECT_EQ(layers("--num-layers 32 --num-layers-per-virtual-pipeline-stage 2"), "2*16");
  EXPECT_EQ(layers("--num-layers 32 --decoder-last-pipeline-num-layers 5"), "9*3:5");
  EXPECT_EQ(layers("--num-layers 32 --decoder-first-pipeline-num-layers 4 "
                   "--decoder-last-pipeline-num-layers 8 --num-virtual-stages-per-pipeline-rank 2"),
            "2:5*2:4:2:5*2:4");
  EXPECT_EQ(
      layers("--num-layers 30 --account-for-embedding-in-pipeline-split "
             "--account-for-loss-in-pipeline-split --num-layers-per-virtual-pipeline-stage 4"),
      "3:4*6:3");
  EXPECT_THAT(error(flags("--num-layers 30")), HasSubstr("30 layers cannot be shared evenly"));
  EXPECT_THAT(error(flags("--pipeline-model-parallel-layout 'Et|t|tL'")), HasSubstr("3 parts"));
  for (const char* layout : {"t|tL", "Et|t", "E((t|)*2)L", "E(t|L", "Et*|L", "E(t*99999)*99999L"}) {
    EXPECT_THAT(error_of([&] { layers_of_megatron_layout(layout); }), HasSubstr("must be E"));
  }
  for (const std::vector<std::int64_t>& parts :
       {std::vector<std::int64_t>{0, 1}, {3, 1, 1, 0}, {1, 2, 12, 12, 12, 2, 10}}) {
    EXPECT_EQ(layers_of_megatron_layout(megatron_layout(parts)), parts);
  }
}

TEST_F(LauncherReader, FindsShardingAndPrecision) {
  EXPECT_EQ(recipe(megatron("--use-megatron-fsdp --num-distributed-optimizer-instances 8")),
            "dp=64,micro_batch=1,zero=3,shard_group=8");
  EXPECT_EQ(recipe(megatron("--use-megatron-fsdp --data-parallel-sharding-strategy optim_grads "
                            "--recompute-activations --sequence-parallel")),
            "dp=64,micro_batch=1,zero=2,recompute=selective");
  EXPECT_EQ(read(megatron("--fp8-format hybrid")).step.precision, "fp8");
  EXPECT_EQ(read("--micro-batch-size 1").step.precision, "fp32");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("fp32")));
  options.step.precision = "bfloat16";
  EXPECT_EQ(read(megatron("")).step.launcher, "megatron");
  EXPECT_THAT(error("--micro-batch-size 1 --fp16"), HasSubstr("--precision bfloat16 contradicts"));
}

TEST_F(LauncherReader, OptionsSupplyWhatTheFileLacks) {
  options.dimensions = {{"batch", 128}};
  EXPECT_EQ(
      read(megatron("--nnodes $SLURM_NNODES --nproc_per_node 8 --global-batch-size $B")).batch,
      128);
  EXPECT_THAT(error(megatron("--global-batch-size 64")), HasSubstr("--dim batch=128 contradicts"));
  EXPECT_THAT(error(megatron("--nproc-per-node 8")), HasSubstr("--devices 64 contradicts"));
  EXPECT_THAT(error(megatron("--tensor-model-parallel-size 3")), HasSubstr("does not divide"));
  EXPECT_THAT(error("--micro-batch-size 3"), HasSubstr("no multiple"));
  options = {};
  EXPECT_EQ(read(megatron("--nnodes=3 --nproc_per_node=8")).batch, 24);
  EXPECT_THAT(error(megatron("")), HasSubstr("--devices N"));
}

TEST_F(LauncherReader, SolvesForDeepSpeedsBatch) {
  const auto file = [](std::string_view batch, std::string_view size, std::string_view steps) {
    return fmt::format(R"({{"train_batch_size": {}, "train_micro_batch_size_per_gpu": {},
        "gradient_accumulation_steps": {}, "bf16": {{"enabled": true}}}})",
                       batch, size, steps);
  };
  const std::string open = R"("auto")";
  EXPECT_EQ(read(file(open, "2", "4")).batch, 512);
  EXPECT_EQ(read(file("null", "2", "null")).batch, 128);
  EXPECT_EQ(read(file("512", open, "2")).recipe.micro_batch, 4);
  EXPECT_EQ(read(file("512", R"("2")", open)).recipe.micro_batch, 2);
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(read(file("512", open, open)).recipe.micro_batch, 8);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("both open")));
  EXPECT_THAT(error(file("512", "2", "2")), HasSubstr("make them agree"));
  EXPECT_THAT(error(file(open, "2", open)), HasSubstr("--dim batch=N"));
  EXPECT_THAT(error(file("0", "2", "2")), HasSubstr("train_batch_size"));
  options.devices.reset();
  EXPECT_EQ(read(file("96", "2", "4")).recipe.data, 12);
  EXPECT_THAT(error(file("96", "2", open)), HasSubstr("--devices N"));
}

TEST_F(LauncherReader, FindsDeepSpeedsLayout) {
  const auto file = [](std::string_view more) {
    return fmt::format(R"({{"train_micro_batch_size_per_gpu": 1, {}}})", more);
  };
  options.step.precision = "bf16";
  EXPECT_EQ(recipe(file(R"("zero_optimization": true)")), "dp=64,micro_batch=1,zero=1");
  EXPECT_EQ(recipe(file(R"("tensor_parallel": {"autotp_size": 2},
                           "expert_parallel": {"enabled": true, "autoep_size": 8})")),
            "tp=2,dp=32,ep=8,etp=1,micro_batch=1");
  EXPECT_EQ(read(file(R"("tensor_parallel": {"autotp_size": 2}, "train_batch_size": 128)")).batch,
            64);
  read(file(R"("zero_optimization": {"stage": 3, "offload_param": {"device": "cpu"},
                                     "offload_optimizer": {"device": "none"}})"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("offload_param.device changes the time")));
  EXPECT_THAT(error(file(R"("zero_optimization": {"stage": 4})")), HasSubstr("0, 1, 2 or 3"));
  EXPECT_THAT(error(file(R"("zero_optimization": {"stage": null})")), HasSubstr("0, 1, 2 or 3"));
  EXPECT_EQ(read("// Ours\n" + file(R"("zero_optimization": {"stage": "2",},)")).recipe.zero, 2);
  EXPECT_THAT(error(file(R"("fp16": {"enabled": true})")), HasSubstr("contradicts"));
  EXPECT_THAT(error(R"({"model_type": "llama"})"), HasSubstr("give DeepSpeed's file"));
  EXPECT_EQ(recipe(file(R"("activation_checkpointing": {"profile": false})")),
            "dp=64,micro_batch=1,recompute=full");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("predicted to be recomputed")));
}

}  // namespace
}  // namespace shardwright
