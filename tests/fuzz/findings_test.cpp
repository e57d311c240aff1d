#include "fuzz/readers.h"
#include "support/files.h"

namespace shardwright {
namespace {

// Each of these files once made the fuzzer report a failure.
TEST(FuzzFindings, AreReadOrRefused) {
  int count = 0;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(kRepository / "tests/data/findings")) {
    if (entry.is_directory()) continue;
    const FuzzedReader& read = fuzzed_readers().at(entry.path().parent_path().filename());
    EXPECT_NO_THROW(error_of([&] { read(bytes_of(entry.path())); })) << entry.path();
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(PatchedCheckpoint, IsLoadedOrRefusedWhateverItsSealSays) {
  EXPECT_EQ(error_of([] { read_patched_checkpoint(""); }), "no error");
  int misfits = 0;
  // Patches the highest byte of the first number of every third page.
  for (std::uint32_t place = 7; place < 64 * 300; place += 64 * 3) {
    const std::string patch{static_cast<char>(place), static_cast<char>(place >> 8), 0, 0x40};
    misfits += error_of([&] {
                 read_patched_checkpoint(patch);
               }).find("does not suit the problem") != std::string::npos;
  }
  EXPECT_GT(misfits, 10);
}

}  // namespace
}  // namespace shardwright
