#include "cli/arguments.h"

#include "api/request/resolve.h"
#include "cli/progress_line.h"
#include "cli/solving.h"
#include "io/checkpoint/search_identity.h"
#include "io/settings/option_rows.h"
#include "support/files.h"

namespace shardwright {
namespace {

using testing::HasSubstr;

TEST(Arguments, ReadSizesAsPeopleWriteThem) {
  EXPECT_EQ(parse_bytes("80GiB"), std::int64_t{80} << 30);
  EXPECT_EQ(parse_bytes("80g"), std::int64_t{80} << 30);
  EXPECT_EQ(parse_bytes("80 GB"), 80'000'000'000);
  EXPECT_EQ(parse_bytes("1.5Ki"), 1536);
  EXPECT_EQ(parse_bytes("85899345920"), 85'899'345'920);
  for (const char* text : {"", "GiB", "80 gigs", "-1", "0", "nan", "1e30", "80ib", "1,5GB"}) {
    EXPECT_THAT(error_of([&] { parse_bytes(text); }), HasSubstr("--memory needs a size")) << text;
  }
}

TEST(Arguments, FillTheRequest) {
  const auto request = std::get<SolveRequest>(
      parse_command_line({"solve", "--mesh", "a=2", "m.onnx", "-o", "p.json", "--dim",
                          "batch=4,sequence=8", "--dim", "z=1", "--phase=inference", "--gap", "0",
                          "--rounds", "7", "--epsilon", "0.25"})
          .command);
  EXPECT_EQ(request.input, "m.onnx");
  EXPECT_EQ(request.plan_path, "p.json");
  EXPECT_EQ(request.problem.dimensions.size(), 3);
  EXPECT_EQ(request.problem.phase, Phase::inference);
  EXPECT_EQ(request.search.gap, 0);
  EXPECT_EQ(request.search.rounds, 7);
  EXPECT_EQ(request.search.epsilon, 0.25);
  EXPECT_EQ(request.search.time_limit_seconds, std::nullopt);
}

TEST(Arguments, NameWhatIsWrong) {
  const auto error_in = [](const std::vector<std::string>& arguments) {
    return error_of([&] { parse_command_line(arguments); });
  };
  EXPECT_THAT(error_in({}), HasSubstr("give a command"));
  EXPECT_THAT(error_in({"solv"}), HasSubstr("no command 'solv'"));
  EXPECT_THAT(error_in({"solve"}), HasSubstr("expected 1 file, but got 0"));
  EXPECT_THAT(error_in({"check", "m"}), HasSubstr("expected 2 files"));
  EXPECT_THAT(error_in({"solve", "m", "--mes", "a=2"}), HasSubstr("'--mes'"));
  EXPECT_THAT(error_in({"solve", "m", "--seed=-1"}), HasSubstr("--seed must be 0 or more"));
  EXPECT_THAT(error_in({"solve", "m", "--dim", "batch"}), HasSubstr("NAME=SIZE"));
}

TEST(Arguments, NeverTakeTheNextOptionForAValue) {
  for (const char* option : {"-o", "--output", "--checkpoint", "--cluster", "--pin"}) {
    for (const char* next : {"--portable", "--mesh=a=2", "--unknown", "--"}) {
      EXPECT_THAT(error_of([&] {
                    parse_command_line({"solve", "m", option, next});
                  }),
                  HasSubstr(std::string(option) + " needs a value, but " + next));
    }
  }
  EXPECT_THAT(error_of([] {
                parse_command_line({"solve", "m", "-o", "-q"});
              }),
              HasSubstr("missing"));
  const auto plan_path = [](const std::vector<std::string>& words) {
    return std::get<SolveRequest>(parse_command_line(words).command).plan_path;
  };
  EXPECT_EQ(plan_path({"solve", "m", "--output=--portable"}), "--portable");
  EXPECT_EQ(plan_path({"solve", "m", "-o", "-"}), "-");
}

SolveRequest request_from(const std::string& options) {
  return std::get<SolveRequest>(command_from("solve model " + options));
}

TEST(StoredOptions, KeepTheirKeysAndReadBackAsTheyWereTyped) {
  const SolveRequest request = request_from(
      "--mesh a=2 --phase inference --dim batch=4,z=1 --devices 2 --cluster a100 --memory 1KiB "
      "--micro-batches auto --recompute always --optimizer sgd --precision bf16 "
      "--gradient-precision fp32 --pin w=a,_ --pin x=_ --portable --set costmodel_gamma=0.1 "
      "--tie-layers");
  const std::string stored = options_json({0, request.problem, 7, 0.25});
  EXPECT_EQ(json::parse(stored), json::parse(R"({
    "mesh": "a=2", "phase": "inference", "dimensions": {"batch": 4, "z": 1}, "devices": 2,
    "cluster": "a100", "memory": 1024, "set": {"costmodel_gamma": "0.1", "dp_algo_single_loop": "true"},
    "step": {"micro_batches": 0, "recompute": "always", "optimizer": "sgd", "precision": "bf16",
             "gradient_precision": "fp32", "pins": ["w=a,_", "x=_"], "portable": true}})"));
  SearchIdentity read{0, {}, 7, 0.25};
  read_saved_options(stored, read);
  EXPECT_THAT(option_texts(read),
              testing::UnorderedElementsAre(
                  "--mesh a=2", "--phase inference", "--dim batch=4", "--dim z=1", "--devices 2",
                  "--cluster a100", "--memory 1024", "--micro-batches auto", "--recompute always",
                  "--optimizer sgd", "--precision bf16", "--gradient-precision fp32",
                  "--pin 'w=a,_'", "--pin 'x=_'", "--portable", "--set costmodel_gamma=0.1",
                  "--set dp_algo_single_loop=true", "--epsilon 0.25", "--seed 7"));
  EXPECT_EQ(options_json({}), R"({"dimensions":{}})");
}

TEST(StoredOptions, NameThePlaceOfABadValue) {
  for (const auto& one :
       {std::pair{R"({"phase": "tuning"})", "options.phase must be training or inference"},
        {R"({"devices": 0})", "options.devices must be from 1"},
        {R"({"dimensions": {"batch": -1}})", "options.dimensions.batch must be"},
        {R"({"step": {"micro_batches": -1}})", "options.step.micro_batches must be 1 or more"}}) {
    SearchIdentity identity;
    EXPECT_THAT(error_of([&] { read_saved_options(one.first, identity); }), HasSubstr(one.second));
  }
}

TEST(Resolve, RefusesABadRequestWithoutReadingItsInput) {
  for (const auto& one :
       {std::pair{"--gap 1", "--gap must be at least 0 and below 1"},
        {"--time-limit 0", "--time-limit must be more than 0"},
        {"--rounds 0", "--rounds must be 1 or more"},
        {"--epsilon 2", "--epsilon must be above 0 and at most 1"},
        {"--threads 4294967297", "--threads must be from 1 to 4096"},
        {"--threads 0", "--threads must be from 1 to 4096"},
        {"--dim batch=-1", "--dim batch must be 0 or more"},
        {"--devices 0", "--devices must be from 1 to 1048576"},
        {"--devices 4 --mesh a=2", "differ in their number of devices"},
        {"--mesh a", "has no '='"},
        {"--micro-batches 0", "--micro-batches must be 1 or more, or auto"},
        {"--micro-batches -1", "--micro-batches must be 1 or more, or auto"},
        {"--recompute often", "--recompute must be never, auto, always or selective, not 'often'"},
        {"--gradient-precision fp4", "--gradient-precision must be"},
        {"--cost-model mindspore --devices 6", "power of two"},
        {"--cost-model mindspore --portable --pin x=_", "time cost model takes --pin, --portable"},
        {"--set costmodel_allreduce_fusion_algorithm=2", "tail_time must be"},
        {"--phase training --set run_phase=1", "--phase contradicts run_phase=1"},
        {"--checkpoint-every 5", "add --checkpoint FILE"},
        {"--checkpoint c --stop-after -1", "--stop-after must be 0 seconds or more"}}) {
    EXPECT_THAT(error_of([&] { resolve(request_from(one.first), {}); }), HasSubstr(one.second));
  }
}

TEST(Resolve, FillsInDefaultsAndMovesAliasesIntoTheirFields) {
  EXPECT_EQ(resolve(request_from(""), {}).search.time_limit_seconds, 60);
  const ResolvedRequest resolved = resolve(
      request_from("--rounds 3 --threads 5 --set run_phase=1 --set enable_algo_approxi=true "
                   "--set device_memory_capacity=4096"),
      {});
  EXPECT_EQ(resolved.search.time_limit_seconds, std::nullopt);
  EXPECT_EQ(resolved.threads, 5);
  EXPECT_EQ(resolved.problem.phase, Phase::inference);
  EXPECT_EQ(resolved.problem.memory_limit_bytes, 4096);
  EXPECT_EQ(resolved.search.epsilon, 0.1);
  EXPECT_THAT(resolved.problem.mindspore.given(), testing::IsEmpty());
}

TEST(Instances, OfAContestProblemNameTheOptionsThatItDoesNotTake) {
  SolveRequest request = request_from("--memory 100 --mesh a=2 --portable");
  request.input = kRepository / "tests/data/contest.json";
  EXPECT_THAT(error_of([&] { Session().solve(request); }),
              testing::EndsWith("leave out --mesh, --portable"));
}

class ProgressLineTest : public FileTest {
 protected:
  // A report every half second for two seconds; a plan from the second on.
  std::string output_on(bool is_terminal) const {
    std::FILE* stream = std::fopen(path("out").c_str(), "w");
    {
      ProgressLine line(stream, is_terminal);
      for (int i = 0; i <= 4; ++i) {
        line.update({i / 2.0, i, i > 0 ? std::optional(1.0) : std::nullopt, 0, std::to_string(i)});
      }
    }
    std::fclose(stream);
    return bytes_of(path("out"));
  }
};

TEST_F(ProgressLineTest, RedrawsOnATerminalAndWritesFewPlainLinesInALog) {
  EXPECT_EQ(output_on(true), "\r0\x1b[K\r1\x1b[K\r2\x1b[K\r3\x1b[K\r4\x1b[K\n");
  EXPECT_EQ(output_on(false), "0\n1\n3\n4\n");
}

}  // namespace
}  // namespace shardwright
