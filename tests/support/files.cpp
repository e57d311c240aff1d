#include "support/files.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "io/limits.h"
#include "io/stream/input_file.h"

namespace shardwright {

FileTest::FileTest() {
  std::string pattern = std::filesystem::temp_directory_path() / "shardwright-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  folder_ = pattern;
}

FileTest::~FileTest() {
  std::error_code ignored;
  remove_all(folder_, ignored);
}

std::filesystem::path FileTest::write(const std::string& name, std::string_view content) const {
  std::ofstream(path(name), std::ios::binary) << content;
  return path(name);
}

void SharedFileTest::SetUp() {
  if (std::getenv("SHARDWRIGHT_SHARED") == nullptr) GTEST_SKIP() << "SHARDWRIGHT_SHARED is not set";
}

std::filesystem::path SharedFileTest::shared(const std::string& name) {
  return std::filesystem::path(std::getenv("SHARDWRIGHT_SHARED")) / name;
}

std::string bytes_of(const std::filesystem::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

std::string unzipped_bytes_of(const std::filesystem::path& path) {
  return InputFile(path).read_rest(kMostDocumentBytes);
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

std::string error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace shardwright
