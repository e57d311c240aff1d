#include "cli/predicting.h"

namespace shardwright {
namespace {

using testing::HasSubstr;

// GPT with 8 layers, of width 2,048 and with 16 heads.
constexpr std::string_view kSmallGpt =
    R"({"model_type": "gpt2", "n_embd": 2048, "n_layer": 8, "n_head": 16, "n_positions": 2048, "vocab_size": 64})";

class Predict : public PredictingTest {
 protected:
  json::object gpt(const std::string& recipe, const std::string& options = "") const {
    return predict(write("gpt.json", kSmallGpt),
                   fmt::format("--dim batch=16,sequence=2048 --recipe {} {}", recipe, options));
  }

  static double bytes_sent(const json::object& plan, const std::string& collective) {
    return figure(plan, "/breakdown/bytes_sent/" + collective);
  }
  static double memory(const json::object& plan, const std::string& kind) {
    return figure(plan, "/breakdown/memory/" + kind);
  }
};

TEST_F(Predict, AgreesWithTheBaselineOfASearch) {
  const std::string sizes = "--dim batch=16,sequence=2048 ";
  const json::object solved = solve(0, llama(2), sizes + "--mesh data=16 --rounds 3");
  for (const auto& [name, zero] :
       {std::pair{"data parallel", 0}, {"data parallel + ZeRO-1", 1}, {"FSDP", 3}}) {
    const json::object given =
        predict(llama(2), fmt::format("{} --recipe dp=16,zero={}", sizes, zero));
    const json::object& baseline = named(solved.at("baselines"), name);
    EXPECT_NEAR(figure(given, "/cost"), figure(baseline, "/cost"), 1e-9) << name;
    EXPECT_EQ(given.at("peak_memory"), baseline.at("peak_memory")) << name;
    EXPECT_GE(figure(given, "/cost"), figure(solved, "/lower_bound")) << name;
    EXPECT_LE(figure(given, "/lower_bound"), figure(solved, "/cost")) << name;
  }
}

// Under sequence parallelism, cutting the queries, keys and values by rows would send a little
// less.
TEST_F(Predict, CutsProjectionsAsMegatronDoes) {
  const json::object plan =
      predict(llama(2), "--dim batch=8,sequence=8192 --recipe tp=8,sequence_parallel=1");
  for (const auto& [name, dimension] : {std::pair{"self_attn.q", 0},
                                        {"self_attn.k", 0},
                                        {"self_attn.v", 0},
                                        {"self_attn.o", 1},
                                        {"mlp.gate", 0},
                                        {"mlp.up", 0},
                                        {"mlp.down", 1}}) {
    const json::object& weight =
        named(plan.at("parameters"), fmt::format("model.layers.1.{}_proj.weight", name));
    EXPECT_EQ(weight.at("layout").at(dimension), json::array{"tensor"}) << name;
  }
}

// A layer has two additions for the input of attention, and one for that of the MLP. Each reads two
// gradients and writes one.
TEST_F(Predict, AddsNoGradientsOfFusedProjections) {
  const auto seconds_under = [&](const char* stack) {
    const std::string options = "--dim batch=1,sequence=8192 --recipe dp=1 --stack ";
    return figure(predict(llama(2), options + stack), "/cost");
  };
  EXPECT_NEAR(seconds_under("plain") - seconds_under(R"('{"fuses_projections": true}')"),
              2 * 3 * 3 * (8192.0 * 4096 * 2) / 3.35e12, 1e-9);
}

TEST_F(Predict, WritesARecipeThatDoesNotFitAndSaysWhatWould) {
  const std::string options = "--dim batch=8,sequence=4096 --recipe dp=8 -o plan.json --rounds 30";
  const Outcome outcome =
      run(0, fmt::format("predict {} {} --memory 20GiB", word(llama(2)), options));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.output, HasSubstr("It does not fit"));
  EXPECT_THAT(outcome.output, HasSubstr("found a plan that fits"));
  EXPECT_EQ(plan().at("status"), "infeasible");
  EXPECT_GT(figure(plan(), "/peak_memory"), 20.0 * (1 << 30));
  EXPECT_GT(figure(plan(), "/cost"), 0);
  EXPECT_THAT(run(0, "check llama.json plan.json").output, HasSubstr("The plan is valid"));
  write("plan.json", replaced(bytes_of(path("plan.json")), "21474836480", "91474836480"));
  EXPECT_THAT(run(0, "check llama.json plan.json").errors, HasSubstr("but it fits"));
}

// Rajbhandari et al., "ZeRO": 2 + 2 + 12 bytes for each weight, of which each stage shards one
// more.
TEST_F(Predict, ShardsWhatEachStageOfZeroShards) {
  const json::object whole = gpt("dp=8,micro_batch=1", "--stack plain");
  const double weights = memory(whole, "weights");
  for (const auto& [recipe, shards] : {std::pair{"zero=1", std::array{1, 1, 8}},
                                       {"zero=2", {1, 8, 8}},
                                       {"zero=3", {8, 8, 8}},
                                       {"zero=3,shard_group=2", {2, 2, 2}},
                                       {"zero=1,shard_group=4", {1, 1, 4}}}) {
    const json::object one = gpt(fmt::format("dp=8,micro_batch=1,{}", recipe), "--stack plain");
    EXPECT_EQ(memory(one, "optimizer"), 6 * weights / shards[2]) << recipe;
    EXPECT_EQ(memory(one, "weights"), weights / shards[0]) << recipe;
    EXPECT_EQ(memory(one, "gradients"), weights / shards[1]) << recipe;
    EXPECT_EQ(fmt::format("zero={}", figure(one, "/parallelism/zero_stage")),
              std::string_view(recipe, 6));
  }
  // Under ZeRO-2, each of the two micro-batches' gradients is reduced on its own.
  EXPECT_EQ(bytes_sent(gpt("dp=8,micro_batch=1,zero=2"), "reduce-scatter"),
            2 * bytes_sent(gpt("dp=8,micro_batch=1,zero=1"), "reduce-scatter"));
}

// Korthikanti et al., "Reducing activation recomputation", table 2, in units of s b h bytes for a
// layer. Its 34 counts two masks for dropout, which this model lacks.
TEST_F(Predict, KeepsTheActivationsThatMegatronKeeps) {
  const auto per_layer = [&](const std::string& recipe) {
    const json::object one =
        gpt("tp=4," + recipe,
            R"(--memory 1TiB --stack '{"eager_attention": true, "regathers_activations": true}')");
    return memory(one, "activations") / (8.0 * 2048 * 16 * 2048);
  };
  const double scores = 5.0 * 16 * 2048 / 2048;
  const auto expect_near = [](double found, double wanted) {
    EXPECT_NEAR(found, wanted, 0.08 * wanted);
  };
  expect_near(per_layer("sequence_parallel=0"), 8 + (24 + scores) / 4);
  expect_near(per_layer("sequence_parallel=1"), (32 + scores) / 4);
  expect_near(per_layer("sequence_parallel=0,recompute=selective"), 8 + 24.0 / 4);
  expect_near(per_layer("sequence_parallel=1,recompute=selective"), 32.0 / 4);
}

TEST_F(Predict, GathersTheInputsOfProjectionsASecondTime) {
  const std::string recipe = "tp=4,sequence_parallel=1";
  const double gathered = 16.0 * 2048 * 2048 * 2 * 3 / 4;
  EXPECT_EQ(bytes_sent(gpt(recipe, R"(--stack '{"regathers_activations": true}')"), "all-gather") -
                bytes_sent(gpt(recipe, "--stack plain"), "all-gather"),
            2 * 8 * gathered);
}

TEST_F(Predict, CutsEqualNumbersOfLayersOrCountsTheEndsAsLayers) {
  const auto layers = [&](int stages) {
    std::vector<std::int64_t> counts;
    const json::object one = gpt(fmt::format("pp={}", stages));
    for (const json::value& part : one.at("pipeline").at("parts").as_array()) {
      counts.push_back(part.at("layers").as_int64());
    }
    return counts;
  };
  EXPECT_THAT(layers(4), testing::ElementsAre(2, 2, 2, 2));
  EXPECT_THAT(layers(5), testing::ElementsAre(1, 2, 2, 2, 1));
}

TEST_F(Predict, TakesTheHostsTimeWhereTheDeviceIsFaster) {
  const auto seconds = [&](double launch) {
    return figure(
        predict(
            write("gpt.json", kSmallGpt),
            fmt::format(
                R"(--dim batch=1,sequence=8 --recipe dp=1 --phase inference --stack '{{"launch_seconds": {}}}')",
                launch)),
        "/cost");
  };
  EXPECT_NEAR(seconds(1e-3), 2 * seconds(5e-4), 0.05 * seconds(1e-3));
  const std::string quick = R"(--stack '{"launch_seconds": 1e-5}')";
  EXPECT_NEAR(figure(gpt("dp=1", quick), "/cost") / figure(gpt("dp=1", "--stack plain"), "/cost"),
              1, 1e-3);
}

TEST_F(Predict, MultipliesAtTheRateOfEachFormat) {
  const auto file = write("product.json", Net()
                                              .input("x", {16384, 16384})
                                              .weight("w", {16384, 16384})
                                              .op("layers.0.y", "MatMul", {"x", "w"})
                                              .text());
  const double flops = 2 * std::pow(16384, 3);
  const auto rate = [&](const std::string& options) {
    return flops / figure(predict(file, "--recipe dp=1 --phase inference --stack plain " + options),
                          "/cost");
  };
  EXPECT_NEAR(rate("") / 67e12, 0.75, 0.01);
  EXPECT_NEAR(rate("--precision tf32") / 495e12, 0.75, 0.01);
  EXPECT_NEAR(rate("--precision bf16") / 989e12, 0.75, 0.01);
  EXPECT_NEAR(rate("--precision fp8") / 1979e12, 0.68, 0.03);  // Its casts take the rest.
  EXPECT_NEAR(rate("--precision bf16 --cluster mi300x") / 1307e12, 0.5, 0.01);
}

TEST_F(Predict, ObeysAClustersFlatShares) {
  const auto with = [&](const std::string& fields, const std::string& stack) {
    return gpt(
        "dp=16,zero=1",
        fmt::format(R"(--gradient-precision bf16 --stack {} --cluster '{{"base": "h100", {}}}')",
                    stack, fields));
  };
  const std::string compute = "/breakdown/compute_seconds";
  const std::string exposed = "/breakdown/communication_seconds";
  EXPECT_NEAR(figure(with(R"("efficiency": 0.25)", "megatron"), compute),
              2 * figure(with(R"("efficiency": 0.5)", "megatron"), compute), 1e-9);
  EXPECT_NEAR(figure(with(R"("exposed_share": 1)", "megatron"), exposed),
              2 * figure(with(R"("exposed_share": 0.5)", "nanotron"), exposed), 2e-4);
}

TEST_F(Predict, TakesTheNetworksRateInBitsOrBytes) {
  const json::object slow = gpt("dp=16", "--network 100Gb");
  EXPECT_EQ(figure(slow, "/options/cluster/levels/1/bytes_per_second"), 100e9 / 8 / 8);
  EXPECT_EQ(gpt("dp=16", "--network 12.5GB/s").at("cost"), slow.at("cost"));
  EXPECT_GT(figure(slow, "/cost"), 2 * figure(gpt("dp=16"), "/cost"));
}

TEST_F(Predict, LeavesTheStacksHeadroomUnlessALimitIsGiven) {
  const std::string stack =
      R"(--stack '{"fragmentation": 0.25, "reserved_bytes": 1e9}' --cluster '{"base": "h100", "memory_bytes": 51e9}')";
  EXPECT_EQ(figure(gpt("dp=16", stack), "/memory_limit"), 40e9);
  EXPECT_EQ(figure(gpt("dp=16", stack + " --memory 45GB"), "/memory_limit"), 45e9);
  const std::string summary =
      try_predicting(path("gpt.json"), "--dim batch=1,sequence=8 --recipe dp=1").output;
  EXPECT_THAT(summary, testing::ContainsRegex("Headroom .* of the device's 79.11 GiB"));
  EXPECT_THAT(summary,
              testing::ContainsRegex("stack megatron, whose median error on [0-9]+ measured runs"));
}

TEST_F(Predict, SpreadsExpertsOverAnyOfTheOtherDegrees) {
  const auto file =
      write("mixtral.json", replaced(bytes_of(example("mixtral-8x7b")),
                                     R"("num_hidden_layers": 32)", R"("num_hidden_layers": 1)"));
  for (const auto& [recipe, layout] : {std::pair{"dp=8,ep=4", "expert,_,_"},
                                       {"dp=2,cp=2,ep=4", "expert+context,_,_"},
                                       {"dp=2,tp=2,ep=4,sequence_parallel=1", "expert+tensor,_,_"},
                                       {"dp=4,tp=2,ep=4", "expert,_,tensor"}}) {
    const json::object one =
        predict(file, fmt::format("--dim batch=8,sequence=512 --recipe {}", recipe));
    EXPECT_EQ(layout_of(ending_in(one.at("parameters"), "down_proj")[0]), layout) << recipe;
  }
}

TEST_F(Predict, NamesWhatIsWrongWithARecipeOrAStack) {
  for (const auto& [options, message] : std::vector<std::pair<std::string, std::string>>{
           {"--recipe tq=2", "'tq=2' is not KEY=VALUE"},
           {"--recipe tp=two", "tp is 'two', but must be a whole number"},
           {"--recipe tp=2,TP=4", "tp is given twice"},
           {"--recipe dp=3", "a batch of 16 is no multiple of dp x micro_batch"},
           {"--recipe dp=2,tp=2 --devices 8", "but there are 8 devices"},
           {"--recipe dp=8,ep=2", "the model has no experts"},
           {"--recipe dp=8,zero=3,shard_group=3", "shard_group=3 does not divide"},
           {"--recipe pp=4,vp=4", "can be cut into at most 11 parts"},
           {"--recipe pp=2,schedule=dualpipe", "'dualpipe' is not supported"},
           {"--recipe tp=1000000,dp=1000000", "may be at most"},
           {"--recipe dp=2 --network 400", "a rate with its unit"},
           {"--recipe dp=2 --stack megatorn", "no stack preset 'megatorn'"},
           {R"(--recipe dp=2 --stack '{"product_efficiency": 75}')", "a number from 0.2 to 1.25"},
           {R"(--recipe dp=2 --stack '{"launch": 1}')", "launch is not a field of a stack"}}) {
    const Outcome outcome =
        try_predicting(write("gpt.json", kSmallGpt), "--dim batch=16,sequence=64 " + options);
    EXPECT_EQ(outcome.status, 2) << options;
    EXPECT_THAT(outcome.errors, HasSubstr(message));
  }
}

TEST_F(Predict, OpensAStoredStack) {
  const json::object one = gpt("dp=16", "--stack " + word(kRepository / "tests/data/stack-1.json"));
  EXPECT_EQ(one.at("options").at("stack"),
            json::parse(bytes_of(kRepository / "tests/data/stack-1.json")));
}

}  // namespace
}  // namespace shardwright
