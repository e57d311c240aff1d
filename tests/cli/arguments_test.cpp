#include "cli/arguments.h"

#include "cli/progress_line.h"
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
  EXPECT_THAT(error_in({"solve", "m", "--seed=-1"}), HasSubstr("--seed needs a whole number"));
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
