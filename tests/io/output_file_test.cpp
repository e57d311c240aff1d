#include "io/stream/output_file.h"

#include "support/files.h"

namespace shardwright {
namespace {

using OutputFile = FileTest;

TEST_F(OutputFile, AFailureLeavesTheEarlierFileAndNothingElse) {
  write("plan.json", "earlier");
  const auto fail = [](std::ostream& out) {
    out << "half" << std::flush;
    throw std::bad_alloc();
  };
  EXPECT_THROW(write_file(path("plan.json"), fail), std::bad_alloc);
  EXPECT_EQ(bytes_of(path("plan.json")), "earlier");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(path("")), {}), 1);
}

TEST_F(OutputFile, KeepsThePermissionsOfTheFileThatItReplaces) {
  constexpr auto kPrivate =
      std::filesystem::perms::owner_read | std::filesystem::perms::owner_write;
  permissions(write("plan.json", "earlier"), kPrivate);
  write_file(path("plan.json"), [](std::ostream& out) { out << "later"; });
  EXPECT_EQ(bytes_of(path("plan.json")), "later");
  EXPECT_EQ(status(path("plan.json")).permissions(), kPrivate);
}

}  // namespace
}  // namespace shardwright
