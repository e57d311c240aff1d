#include <unistd.h>

#include <array>

#include "cli/program.h"

namespace shardwright {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Output : public Program<FileTest> {
 protected:
  Output() {
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe(ends.data()), 0);
    close(ends[0]);
    closed_pipe_ = ends[1];
  }
  ~Output() override { close(closed_pipe_); }

  // The arguments may end in redirections, which override those of `shell`.
  Outcome run_redirected(const std::string& arguments, const std::string& prefix = "") const {
    write("run.sh", fmt::format("{} {} {}", prefix, word(SHARDWRIGHT_PROGRAM), arguments));
    return shell("bash run.sh");
  }

  const std::string problem_ = word(kMlp) + " --mesh a=2 --rounds 1 --portable --threads 1";
  const std::string solve_ = "solve " + problem_;
  int closed_pipe_ = -1;  // The writing end of a pipe that nobody reads.
};

TEST_F(Output, ToAFileThatIsAlreadyOpenIsAppended) {
  std::filesystem::create_symlink("/dev/stdout", path("link"));
  for (const char* output : {"/dev/stdout >>log", "- >>log", "link >>log", "log >>log",
                             "/dev/fd/5 5>>log", "/proc/self/fd/2 -q 2>>log"}) {
    write("log", "earlier\n");
    EXPECT_EQ(run_redirected(solve_ + " -o " + output).status, 0) << output;
    const std::string log = bytes_of(path("log"));
    ASSERT_TRUE(log.starts_with("earlier\n")) << output;
    EXPECT_EQ(json::parse(log.substr(8)).at("format"), "shardwright-plan/1") << output;
  }
}

TEST_F(Output, OfEveryCommandCanBeStandardOutputAlone) {
  ASSERT_EQ(run(0, solve_ + " --checkpoint search.h5 -o plan.json").status, 0);
  for (const std::string& command :
       {std::string("report plan.json"), std::string("export plan.json --to jax"),
        std::string("export plan.json --to mindspore"),
        "export plan.json --to onnx --model " + word(kMlp)}) {
    ASSERT_EQ(run(0, command + " -o file.json").status, 0);
    EXPECT_TRUE(run(0, command + " -o -").output == bytes_of(path("file.json"))) << command;
  }
  for (const Outcome& outcome :
       {run(2, solve_ + " -o -"), run(0, "inspect search.h5 -o - " + word(kMlp))}) {
    EXPECT_EQ(json::parse(outcome.output).at("cost"), plan().at("cost"));
    EXPECT_THAT(outcome.errors, HasSubstr("Predicted step time"));
  }
  EXPECT_THAT(run(0, "frontier -o - " + problem_).errors, HasSubstr("give -o a folder"));
  EXPECT_THAT(run(0, solve_ + " --checkpoint -").errors, HasSubstr("not a stream"));
  EXPECT_THAT(run_redirected("report plan.json -o - >>plan.json").errors, HasSubstr("plan itself"));
  EXPECT_FALSE(exists(path("-")));
}

TEST_F(Output, SurvivesClosedPipesAndStreams) {
  for (const std::string& streams : {fmt::format(">&{} 2>&1", closed_pipe_),
                                     fmt::format(">&{}", closed_pipe_), std::string("2>&- <&-")}) {
    write("plan.json", "{}");
    EXPECT_EQ(run_redirected(solve_ + " -o plan.json " + streams).status, 0) << streams;
    EXPECT_TRUE(plan().contains("cost")) << streams;
  }
}

TEST_F(Output, ThatCannotBeWrittenIsFoundBeforeTheInputIsRead) {
  const std::string command = "solve missing.onnx --mesh a=2 ";
  for (const auto& [output, cause] :
       {std::pair<std::string, std::string>{"-o /dev/full", "No space left"},
        {"-o - >/dev/full", "No space left"},
        {"-o - >&-", "Bad file descriptor"},
        {fmt::format("-o - >&{}", closed_pipe_), "Broken pipe"}}) {
    const Outcome outcome = run_redirected(command + output);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.errors, HasSubstr(cause)) << output;
  }
  // Like a full disk, this limit lets a file be made, but not filled.
  for (const char* output : {"-o plan.json", "--checkpoint search.h5"}) {
    EXPECT_THAT(run_redirected(command + output, "prlimit --fsize=200").errors,
                HasSubstr("cannot write"));
  }
}

TEST_F(Output, ThatFailsAfterTheSearchLeavesTheSummaryAndTheEarlierFile) {
  write("plan.json", "earlier");
  for (const auto& [command, summary] : {std::pair{"solve -o plan.json", "Predicted step time"},
                                         {"frontier --points 2 -o plans", "Slowdown"}}) {
    // The limit does not hold for a pipe.
    const Outcome outcome = run_redirected(fmt::format("{} {} -q | cat", command, problem_),
                                           "set -o pipefail; prlimit --fsize=1000");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.output, AllOf(HasSubstr(summary), Not(HasSubstr("Wrote"))));
    EXPECT_THAT(outcome.errors, HasSubstr("cannot write the file"));
  }
  EXPECT_EQ(bytes_of(path("plan.json")), "earlier");
}

TEST_F(Output, OfTheSummaryMovesToStandardErrorIfStandardOutputIsFull) {
  const Outcome outcome = run_redirected(solve_ + " -o plan.json >/dev/full");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.errors, AllOf(HasSubstr("Predicted step time"), HasSubstr("No space left")));
  EXPECT_TRUE(plan().contains("cost"));
}

}  // namespace
}  // namespace shardwright
