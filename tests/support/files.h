#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace shardwright {

inline const std::filesystem::path kRepository = SHARDWRIGHT_REPOSITORY;
inline const std::filesystem::path kMlp = kRepository / "tests/data/mlp.onnx.gz";
inline const std::filesystem::path kLlamaConfig = kRepository / "examples/llama-3-8b.json";

// Options for H100s at a flat efficiency, under software that adds nothing. Closed forms can follow
// that, and even the smallest kernels gain by being split.
inline const std::string kFlatRates =
    " --stack plain --cluster " SHARDWRIGHT_REPOSITORY "/tests/data/flat-h100.cluster.json ";

// A test with a folder of its own, which is removed afterwards.
class FileTest : public testing::Test {
 protected:
  FileTest();
  ~FileTest() override;

  std::filesystem::path path(const std::string& name) const { return folder_ / name; }
  std::filesystem::path write(const std::string& name, std::string_view content) const;

 private:
  std::filesystem::path folder_;
};

// A test of the full-size models and contest problems, which are not in the repository.
class SharedFileTest : public FileTest {
 protected:
  void SetUp() override;
  static std::filesystem::path shared(const std::string& name);
};

// A file's bytes as they are stored, without unzipping.
std::string bytes_of(const std::filesystem::path& path);
std::string unzipped_bytes_of(const std::filesystem::path& path);

// Replaces the first occurrence, which must exist.
std::string replaced(std::string text, std::string_view from, std::string_view to);

// The message of the InputError that `work` throws, or "no error".
std::string error_of(const std::function<void()>& work);

}  // namespace shardwright
