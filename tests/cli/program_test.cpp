#include "cli/program.h"

#include "partition/mpi/cpus.h"
#include "support/repetitions.h"

namespace shardwright {
namespace {

using testing::AllOf;
using testing::HasSubstr;

double gap_of(const json::object& plan) {
  return 1 - plan.at("lower_bound").to_number<double>() / plan.at("cost").to_number<double>();
}

using ProgramTest = Program<FileTest>;

TEST_F(ProgramTest, SummarisesALlamaConfig) {
  const Outcome outcome = run(2, "solve " + word(kLlamaConfig) +
                                     " --mesh data=32,model=8 --dim batch=256 --dim sequence=8192");
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_THAT(outcome.output,
              AllOf(HasSubstr("8,030,261,248 parameters"), HasSubstr("Predicted step time"),
                    HasSubstr("of the device's 79.11 GiB"), HasSubstr("on 2 ranks"),
                    HasSubstr("model.layers.{0-31}.input_layernorm.weight")));
  EXPECT_THAT(outcome.errors, HasSubstr("gap"));
}

const std::string kTightLlama =
    "--mesh data=8,model=4 --dim batch=32 --dim sequence=4096 --memory 30GiB --gap 0 --rounds 30";

TEST_F(ProgramTest, GivesTheSamePlanOnAnyRanksAndThreads) {
  expect_same_plan_on_any_ranks(kLlamaConfig, kTightLlama);
}

TEST_F(ProgramTest, GivesTheSamePlanOverTcp) {
  const json::object alone = without_run(solve(0, kLlamaConfig, kTightLlama));
  const Outcome outcome = shell(fmt::format(
      "OMPI_MCA_pml=ob1 OMPI_MCA_btl=tcp,self OMPI_MCA_btl_tcp_if_include=lo {} 3 {} solve {} {} "
      "-o plan.json",
      SHARDWRIGHT_LAUNCHER, word(SHARDWRIGHT_PROGRAM), word(kLlamaConfig), kTightLlama));
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_TRUE(without_run(plan()) == alone);
}

TEST_F(ProgramTest, WarnsIfMpirunLeavesCpusIdle) {
  const auto errors_with = [&](std::string_view binding, std::string_view options) {
    return shell(fmt::format("OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
                             "mpirun -n 1 --bind-to {} time {} solve {} --mesh x=2 {}",
                             binding, word(SHARDWRIGHT_PROGRAM), word(kMlp), options))
        .errors;
  };
  const bool has_cpus_to_spare = count_cpus(Communicator()).usable > 1;
  EXPECT_EQ(errors_with("hwthread", "").find("--bind-to none") != std::string::npos,
            has_cpus_to_spare);
  EXPECT_THAT(errors_with("hwthread", "--threads 1"), testing::Not(HasSubstr("warning")));
  EXPECT_THAT(errors_with("none", ""), testing::Not(HasSubstr("warning")));
}

TEST_F(ProgramTest, SolvesOnMeshesOfOneToFourAxes) {
  for (const char* mesh : {"x=1", "x=1,y=8", "a=2,b=3,c=2", "a=2,b=2,c=2,d=2"}) {
    EXPECT_LE(gap_of(solve(0, kMlp, fmt::format("--mesh {} --rounds 20", mesh))), 0.01) << mesh;
  }
}

TEST_F(ProgramTest, BadInputGetsOneMessageAndStatus2OnAnyRanks) {
  write("cut.onnx.gz", bytes_of(kMlp).substr(0, 300));
  write("cycle.json",
        R"({"tensors": [], "operators": [{"name": "a", "type": "Relu", "inputs": ["a"]}]})");
  write("shapes.json", R"({"tensors": [{"name": "x", "shape": [2, 3]}],
                           "operators": [{"name": "a", "type": "MatMul", "inputs": ["x", "x"]}]})");
  const std::vector<std::pair<std::string, std::string>> causes{
      {"missing.onnx --mesh x=2", "missing.onnx: cannot open"},
      {"cut.onnx.gz --mesh x=2", "cut off"},
      {"cycle.json --mesh x=2", "cycle"},
      {"shapes.json --mesh x=2", "mismatched shapes"},
      {word(kLlamaConfig) + " --mesh x=2 --dim batch=1", "--dim sequence=N"},
      {word(kMlp) + " --mesh x:2", "mesh 'x:2'"},
      {word(kMlp) + " --mesh a=2,b=2,c=2,d=2,e=2,f=2,g=2", "merge two mesh axes"},
      {word(kMlp) + " --mesh x=2 -o no/such/plan.json", "cannot write"}};
  for (const int ranks : {0, 1, 2, 3}) {
    for (const auto& [arguments, cause] : causes) {
      const Outcome outcome = run(ranks, "solve " + arguments);
      EXPECT_EQ(outcome.status, 2) << arguments;
      EXPECT_EQ(outcome.output, "");
      EXPECT_THAT(outcome.errors, HasSubstr(cause));
      EXPECT_EQ(outcome.errors.find("shardwright: error"),
                outcome.errors.rfind("shardwright: error"));
    }
  }
}

TEST_F(ProgramTest, WithoutAPlanExitsWith3AndWritesTheReason) {
  const Outcome outcome = run(2, "solve " + word(kMlp) + " --mesh x=2 --memory 1MiB -o plan.json");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_EQ(plan().at("status"), "infeasible");
  EXPECT_THAT(std::string(plan().at("reason").as_string()), HasSubstr("memory limit"));
  EXPECT_EQ(run(0, "check " + word(kMlp) + " plan.json").status, 3);
}

TEST_F(ProgramTest, WarnsIfTrainingHasNothingToTrain) {
  write("g.json", R"({"tensors": [{"name": "x", "shape": [8]}],
                      "operators": [{"name": "a", "type": "Relu", "inputs": ["x"]}]})");
  EXPECT_THAT(run(0, "solve g.json --mesh x=2").errors, HasSubstr("warning: no weight"));
  EXPECT_THAT(run(0, "solve g.json --mesh x=2 --phase inference").errors,
              testing::Not(HasSubstr("warning")));
}

TEST_F(ProgramTest, KeepsAUsersNamesAsText) {
  const std::string name = "w\"\\ \u00e9\x1b[31m{}\n";
  const json::value graph{
      {"tensors", {{{"name", name}, {"shape", {8, 8}}, {"parameter", true}}}},
      {"operators", {{{"name", "square"}, {"type", "Mul"}, {"inputs", json::array{name, name}}}}}};
  const json::object result = solve(0, write("a graph.json", json::serialize(graph)), "--mesh x=2");
  EXPECT_EQ(result.at("parameters").at(0).at("name").as_string(), name);
  EXPECT_THAT(run(0, "solve 'a graph.json' --mesh x=2").output,
              HasSubstr("\u00e9\\x1b[31m{}\\x0a"));
}

TEST_F(ProgramTest, AFailedRunLeavesAnEarlierPlanAndTheInputIntact) {
  write("plan.json", "earlier");
  EXPECT_EQ(run(0, "solve missing.onnx --mesh x=2 -o plan.json").status, 2);
  EXPECT_THAT(run(0, "solve plan.json --mesh x=2 -o plan.json").errors,
              HasSubstr("is the input itself"));
  EXPECT_EQ(bytes_of(path("plan.json")), "earlier");
}

class FullSizeTest : public Program<SharedFileTest> {
 protected:
  void expect_small_gaps(const std::string& name, const std::string& mesh, double tightening) {
    const std::filesystem::path model = shared("models/" + name + ".onnx.gz");
    json::object loose = solve(2, model, "--rounds 30 --mesh " + mesh);
    EXPECT_LE(gap_of(loose), 0.002);
    for (const char* work : {"nodes_costed_by_rank", "nodes_searched_by_rank"}) {
      const json::array& by_rank = loose.at("run").at(work).as_array();
      EXPECT_NEAR(by_rank.at(0).to_number<double>() / by_rank.at(1).to_number<double>(), 1, 0.3);
    }

    json::value& layout = loose["parameters"].as_array()[3].as_object()["layout"].as_array()[0];
    layout = layout.as_array().empty() ? json::array{"model"} : json::array();
    write("changed.json", json::serialize(loose));
    EXPECT_EQ(run(0, fmt::format("check {} changed.json", word(model))).status, 2);

    const auto limit =
        static_cast<std::int64_t>(tightening * loose.at("peak_memory").to_number<double>());
    const json::object tight =
        solve(2, model, fmt::format("--rounds 60 --mesh {} --memory {}", mesh, limit));
    EXPECT_LE(tight.at("peak_memory").as_int64(), limit);
    EXPECT_GT(tight.at("cost").as_double(), loose.at("cost").as_double());
    EXPECT_LE(gap_of(tight), 0.003);
  }

  static std::filesystem::path contest_problem(char name) {
    return shared(fmt::format("contest/asplos-2025-iopddl-{}.json.gz", name));
  }

  // The contest's own judge prices the last plan.
  double judged_cost_over_record(char name) {
    const Outcome verdict =
        shell(fmt::format("python3 {} {} plan.json", word(shared("tools/contest_check.py")),
                          word(contest_problem(name))));
    EXPECT_EQ(verdict.status, 0) << name << verdict.errors;
    return json::parse(verdict.output).at("over_published_best").to_number<double>();
  }
};

TEST_F(FullSizeTest, PlansLlama) { expect_small_gaps("llama-3-8b", "data=32,model=8", 0.7); }

// Its activations are already split eight ways, so only the weights are left to shrink.
TEST_F(FullSizeTest, PlansGpt2) { expect_small_gaps("gpt2", "data=4,model=2", 0.985); }

// 8 devices share each example, and the best mesh cuts those 8 in two.
TEST_F(ProgramTest, FindsAMeshOfThreeAxesForABatchSmallerThanTheDeviceCount) {
  write("config.json", replaced(bytes_of(kRepository / "examples/llama-3.1-405b.json"),
                                R"("num_hidden_layers": 126)", R"("num_hidden_layers": 6)"));
  const std::string options =
      "--dim batch=2048,sequence=8192 --memory 7GiB --rounds 2 --gap 0.005" + kFlatRates;
  const auto cost_on = [&](const std::string& where) {
    return solve(0, path("config.json"), options + where).at("cost").as_double();
  };
  const double three_axes = cost_on("--mesh data=2048,context=2,model=4");
  EXPECT_LT(three_axes, 0.99 * cost_on("--mesh data=2048,model=8"));
  EXPECT_LE(cost_on("--devices 16384"), 1.005 * three_axes);
  EXPECT_THAT(std::string(plan().at("coverage").as_string()),
              HasSubstr("every mesh of up to 2 axes"));
}

TEST_F(FullSizeTest, ProvesContestRecordsOptimalOrBeatsThem) {
  for (const char name : std::string("ABGPV")) {
    EXPECT_EQ(solve(2, contest_problem(name), "--gap 0 --rounds 20000").at("status"), "optimal");
    EXPECT_LE(judged_cost_over_record(name), 1) << name;
  }
}

TEST_F(FullSizeTest, ComesNearTheOtherContestRecordsInAFewRounds) {
  for (const auto& [name, measured] :
       {std::pair{'K', 0.959}, {'M', 1.003}, {'N', 1.004}, {'S', 1.0}, {'T', 0.957}}) {
    solve(2, contest_problem(name), "--rounds 20");
    EXPECT_LE(judged_cost_over_record(name), measured + 0.01) << name;
  }
}

TEST_F(FullSizeTest, GivesTheSameContestPlanOnAnyRanksAndThreads) {
  // More workers join after 64 rounds.
  const bool is_long = is_long_run();
  expect_same_plan_on_any_ranks(contest_problem('V'),
                                is_long ? "--gap 0 --rounds 150" : "--gap 0 --rounds 70", is_long);
  expect_same_plan_on_any_ranks(contest_problem('N'),
                                is_long ? "--gap 0 --rounds 15" : "--gap 0 --rounds 4", is_long);
}

TEST_F(FullSizeTest, SolvesTheGraphOfEveryMindSporeSearchCase) {
  const json::value cases = json::parse(bytes_of(shared("reference/mindspore-cases.json")));
  int count = 0;
  for (const json::value& one : cases.at("cases").as_array()) {
    if (one.at("kind") != "search") continue;
    const json::object result =
        solve(0, write("case.json", json::serialize(one)), "--mesh a=2,b=4 --rounds 20");
    EXPECT_EQ(result.at("operators").as_array().size(), one.at("operators").as_array().size());
    ++count;
  }
  EXPECT_GT(count, 5);
}

}  // namespace
}  // namespace shardwright
