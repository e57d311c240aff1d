#include "cli/program.h"

namespace shardwright {
namespace {

class Paths : public Program<FileTest> {
 protected:
  // Each file comes through a named pipe, once.
  Outcome run_with_pipes(int ranks, const std::map<std::string, std::filesystem::path>& pipes,
                         const std::string& arguments) const {
    for (const auto& [name, file] : pipes) {
      shell(fmt::format("rm -f {0} && mkfifo {0} && (timeout 100 cp {1} {0} &)", name, word(file)));
    }
    return run(ranks, arguments);
  }

  const std::filesystem::path cluster_ = kRepository / "tests/data/cluster-1.json";
  const std::filesystem::path options_ = kRepository / "tests/data/options-1.txt";
};

TEST_F(Paths, MayBePipesOnAnyNumberOfRanks) {
  const json::object expected =
      without_run(solve(0, kMlp,
                        fmt::format("--mesh a=2 --rounds 2 --cluster {} --config {}",
                                    word(cluster_), word(options_))));
  for (const int ranks : {0, 3}) {
    const Outcome solved = run_with_pipes(
        ranks, {{"model", kMlp}, {"cluster", cluster_}, {"options", options_}},
        "solve model --mesh a=2 --rounds 2 --cluster cluster --config options -o plan.json");
    ASSERT_EQ(solved.status, 0) << solved.errors;
    EXPECT_TRUE(without_run(plan()) == expected);
  }
  EXPECT_EQ(run_with_pipes(2, {{"model", options_}}, "solve model --mesh a=2").status, 2);
}

TEST_F(Paths, NoCommandReadsAPipeTwice) {
  solve(0, kMlp, "--mesh a=2 --rounds 2 --portable");
  for (const char* command :
       {"check model plan", "export plan --to onnx --model model -o sharded.onnx"}) {
    const Outcome outcome =
        run_with_pipes(0, {{"model", kMlp}, {"plan", path("plan.json")}}, command);
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
  }
  const Outcome traced = run_with_pipes(2, {{"model", kMlp}, {"cluster", cluster_}},
                                        "frontier model --mesh a=2 --rounds 2 --cluster cluster");
  EXPECT_EQ(traced.status, 0) << traced.errors;
}

TEST_F(Paths, AFolderStandsForItsConfig) {
  create_directory(path("my model"));
  write("my model/config.json",
        replaced(bytes_of(kLlamaConfig), "\"num_hidden_layers\": 32", "\"num_hidden_layers\": 1"));
  const std::string options = "--mesh a=2 --dim batch=2.0,sequence=1e2 --rounds 1 --memory '80 GB'";
  EXPECT_EQ(solve(0, "my model", options).at("memory_limit"), 80'000'000'000);
  EXPECT_THAT(run(0, "solve 'my model/' -o 'my model/config.json' " + options).errors,
              testing::HasSubstr("is the input itself"));
}

}  // namespace
}  // namespace shardwright
