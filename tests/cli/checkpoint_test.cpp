#include <random>

#include "cli/program.h"
#include "io/checkpoint/checkpoint_file.h"

namespace shardwright {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const std::string kProblem = "--mesh data=8,model=4 --dim batch=32 --dim sequence=4096 --gap 0";
const std::string kTight = kProblem + " --memory 30GiB";

class CheckpointTest : public Program<FileTest> {
 protected:
  Outcome go_on(int ranks, const std::string& options, const std::string& problem = kTight) const {
    return run(ranks, fmt::format("solve {} {} --checkpoint search.h5 -o plan.json {}",
                                  word(kLlamaConfig), problem, options));
  }

  json::object straight_plan(int rounds) const {
    return without_run(solve(0, kLlamaConfig, fmt::format("{} --rounds {}", kTight, rounds)));
  }

  // The latest is then at round 4, and the one before at round 3.
  void save_twice() const { ASSERT_EQ(go_on(0, "--rounds 4 --checkpoint-every 0").status, 0); }

  std::string both_files() const {
    return bytes_of(path("search.h5")) + bytes_of(path("search.h5.previous"));
  }

  void expect_refusal(const std::function<Outcome()>& attempt, const std::string& cause) const {
    const std::string before = both_files() + bytes_of(path("plan.json"));
    const Outcome outcome = attempt();
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.errors, AllOf(HasSubstr("search.h5"), HasSubstr(cause)));
    EXPECT_TRUE(both_files() + bytes_of(path("plan.json")) == before);
  }
};

TEST_F(CheckpointTest, StoppedOrFinishedASearchGoesOnToTheSamePlanOnAnyRanks) {
  const Outcome stopped = go_on(2, "--rounds 15 --stop-after 0");
  EXPECT_EQ(stopped.status, 75);
  EXPECT_THAT(stopped.output, HasSubstr("Saved round 1 to search.h5"));
  EXPECT_FALSE(exists(path("plan.json")));
  EXPECT_EQ(go_on(7, "--rounds 15").status, 0);
  EXPECT_EQ(go_on(3, "--rounds 40").status, 0);
  const json::object resumed = plan();
  EXPECT_EQ(resumed.at("run").at("first_round"), 15);
  EXPECT_TRUE(without_run(resumed) == straight_plan(40));
}

TEST_F(CheckpointTest, AVeryLargeGraphStopsBetweenItsRelaxationsAndItsBaselines) {
  const std::filesystem::path deep = write("deep.json", R"({"model_type": "llama",
      "hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4, "vocab_size": 512,
      "num_hidden_layers": 2100})");
  const auto solve_with = [&](int ranks, const std::string& more) {
    return run(ranks, fmt::format("solve {} --mesh data=4 --dim batch=4,sequence=64 --gap 0.05 "
                                  "--rounds 1 -o plan.json {}",
                                  word(deep), more));
  };
  ASSERT_EQ(solve_with(0, "").status, 0);
  const json::object straight = without_run(plan());
  const std::string stopping = "--checkpoint search.h5 --stop-after 0";
  EXPECT_EQ(solve_with(0, stopping).status, 75);
  ASSERT_EQ(solve_with(2, stopping).status, 0);
  EXPECT_TRUE(without_run(plan()) == straight);
}

TEST_F(CheckpointTest, TheTimeLimitIsATotalAndEndsOnAWholeRound) {
  ASSERT_EQ(go_on(2, "--rounds 3").status, 0);
  const std::string limit =
      fmt::format("--time-limit {}", plan().at("run").at("seconds").as_double() + 1);
  ASSERT_EQ(go_on(2, limit).status, 0);
  const json::object first = plan();
  ASSERT_EQ(go_on(0, limit).status, 0);
  EXPECT_EQ(plan().at("run").at("rounds"), first.at("run").at("rounds"));
  EXPECT_TRUE(without_run(first) == straight_plan(first.at("run").at("rounds").to_number<int>()));
}

TEST_F(CheckpointTest, ADamagedOneGivesWayToTheOneBeforeWhichIsKept) {
  save_twice();
  const std::string before = bytes_of(path("search.h5.previous"));
  resize_file(path("search.h5"), file_size(path("search.h5")) / 2);
  const Outcome outcome = go_on(2, "--rounds 8");
  EXPECT_THAT(outcome.errors, HasSubstr("warning: search.h5 is cut off or damaged"));
  const json::object resumed = plan();
  EXPECT_EQ(resumed.at("run").at("first_round"), 3);
  EXPECT_TRUE(bytes_of(path("search.h5.previous")) == before);
  EXPECT_TRUE(without_run(resumed) == straight_plan(8));
}

TEST_F(CheckpointTest, NoFlippedBitOrCutGoesUnnoticed) {
  save_twice();
  const std::string sound = bytes_of(path("search.h5"));
  ASSERT_TRUE(CheckpointFile::open(write("copy", sound), Communicator()));
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    // Much of the file is padding. Most tries go to what is not, and half to the start.
    const std::size_t range = i % 2 == 0 ? sound.size() : 20'000;
    std::size_t place = random() % range;
    while (i % 4 < 3 && sound[place] == 0) place = random() % range;
    std::string damaged = sound;
    damaged[place] = static_cast<char>(damaged[place] ^ 1 << random() % 8);
    if (i % 10 == 0) damaged = sound.substr(0, i == 0 ? sound.size() - 1 : place);
    ASSERT_FALSE(CheckpointFile::open(write("copy", damaged), Communicator())) << place;
  }
}

TEST_F(CheckpointTest, WithoutASoundOneNothingIsOverwritten) {
  save_twice();
  write("search.h5", "my notes");
  write("search.h5.previous", "");
  expect_refusal([&] { return go_on(2, "--rounds 8"); }, "damaged or not a checkpoint");
}

TEST_F(CheckpointTest, AFreshStartWarnsOfTheOneBeforeAndNeverFallsBackOnIt) {
  save_twice();
  remove(path("search.h5"));
  EXPECT_THAT(go_on(2, "--rounds 1").errors, HasSubstr("starts afresh"));
  EXPECT_FALSE(exists(path("search.h5.previous")));
}

TEST_F(CheckpointTest, LinksStayEvenIfTheyLeadNowhereYet) {
  create_directory(path("scratch"));
  std::filesystem::create_symlink("scratch/real.h5", path("search.h5"));
  std::filesystem::create_symlink("scratch/real.json", path("plan.json"));
  save_twice();
  EXPECT_TRUE(is_symlink(path("search.h5")) && is_symlink(path("plan.json")));
  EXPECT_TRUE(exists(path("scratch/real.h5.previous")) && exists(path("scratch/real.json")));
  EXPECT_THAT(run(0, "inspect search.h5 input -o scratch/real.h5.previous").errors,
              HasSubstr("another file"));
}

TEST_F(CheckpointTest, InspectWritesNothingBeforeTheFirstPlan) {
  // Under the time model a baseline would be the first plan.
  ASSERT_EQ(
      go_on(0, "--time-limit 1e-9 --cost-model mindspore --set dp_algo_single_loop=false").status,
      3);
  write("plan.json", "earlier");
  expect_refusal([&] { return run(0, "inspect search.h5 -o plan.json " + word(kLlamaConfig)); },
                 "no plan yet");
}

TEST_F(CheckpointTest, AnotherProblemsIsRefused) {
  save_twice();
  expect_refusal([&] { return go_on(2, "--memory 31GiB", kProblem); }, "with --memory 32212254720");
  expect_refusal([&] { return go_on(0, "--seed 2"); }, "with --seed 1");
  expect_refusal([&] { return go_on(0, "--epsilon 0.5"); }, "without --epsilon 0.5");
  write("other.json", replaced(bytes_of(kLlamaConfig), "14336", "14337"));
  for (const std::string& command : {"solve other.json --checkpoint search.h5 " + kTight,
                                     std::string("inspect search.h5 other.json")}) {
    expect_refusal([&] { return run(0, command + " -o plan.json"); }, "another problem");
  }
}

TEST_F(CheckpointTest, AFailedSaveKeepsTheLastOneAndDoesNotEndTheSearch) {
  save_twice();
  const std::string before = both_files();
  const auto without_room = [&](const std::string& options) {
    return shell(
        fmt::format("prlimit --fsize={} {} solve {} {} --checkpoint search.h5 -o plan.json {}",
                    file_size(path("search.h5")) / 2, word(SHARDWRIGHT_PROGRAM), word(kLlamaConfig),
                    kTight, options));
  };
  const Outcome finished = without_room("--rounds 8 --checkpoint-every 0");
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.errors, AllOf(HasSubstr("cannot save"), HasSubstr("round 4 is kept")));
  EXPECT_EQ(plan().at("run").at("rounds"), 8);
  EXPECT_EQ(without_room("--rounds 8 --stop-after 0").status, 2);
  EXPECT_EQ(plan().at("run").at("rounds"), 5);
  EXPECT_TRUE(both_files() == before);
}

TEST_F(CheckpointTest, BadPathsAndOptionsAreReportedBeforeTheInputIsRead) {
  const std::vector<std::pair<std::string, std::string>> causes{
      {"--checkpoint no/such/search.h5", "no/such/search.h5: cannot write"},
      {"--checkpoint .", "not a plain file"},
      {"--checkpoint same -o ./same", "another file"},
      {"--stop-after 5", "add --checkpoint"},
      {"--checkpoint c --checkpoint-every -1", "0 seconds or more"}};
  for (const auto& [options, cause] : causes) {
    const Outcome outcome = run(2, "solve missing.onnx --mesh x=2 " + options);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.errors, HasSubstr(cause));
  }
}

TEST_F(CheckpointTest, InspectShowsProgressAndWritesTheBestPlan) {
  save_twice();
  const json::object solved = without_run(plan());
  EXPECT_THAT(run(0, "inspect search.h5").output,
              AllOf(HasSubstr("round 4  cost"), HasSubstr("--mesh data=8,model=4")));
  remove(path("plan.json"));
  EXPECT_EQ(run(2, "inspect search.h5 " + word(kLlamaConfig) + " -o plan.json").status, 0);
  EXPECT_TRUE(without_run(plan()) == solved);
  EXPECT_THAT(shell("h5dump search.h5").output,
              AllOf(HasSubstr("shardwright-checkpoint/2"), HasSubstr("DATASET \"messages\"")));
}

TEST_F(CheckpointTest, OneOfFormat2ResumesAmidItsTasks) {
  const std::filesystem::path data = kRepository / "tests/data";
  ASSERT_EQ(shell("(gunzip <" + word(data / "mlp.checkpoint-2.h5.gz") + " >old.h5)").status, 0);
  EXPECT_THAT(run(0, "inspect old.h5").output, HasSubstr("checkpoint/2, cost model version 2"));
  const std::filesystem::path input = data / "released-0.1.0/inputs/mlp.graph.json";
  const std::string options = "--devices 16 --stages auto --dim batch=4096 --rounds 20 ";
  const json::object resumed = solve(2, input, options + "--checkpoint old.h5");
  EXPECT_NEAR(resumed.at("cost").as_double() / solve(0, input, options).at("cost").as_double(), 1,
              0.001);
}

TEST_F(CheckpointTest, OneOfFormat1Resumes) {
  const std::filesystem::path data = kRepository / "tests/data";
  ASSERT_EQ(shell("(gunzip <" + word(data / "contest.checkpoint-1.h5.gz") + " >old.h5)").status, 0);
  const json::object resumed = solve(2, data / "contest.json", "--gap 0 --checkpoint old.h5");
  EXPECT_EQ(resumed.at("run").at("first_round"), 1);
  EXPECT_EQ(resumed.at("status"), "optimal");
}

}  // namespace
}  // namespace shardwright
