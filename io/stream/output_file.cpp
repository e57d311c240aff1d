#include "io/stream/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "io/stream/raw_file.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void reject(const fs::path& path, int error_number) {
  throw InputError(fmt::format("{}: cannot write the file: {}; choose another path", path.string(),
                               std::strerror(error_number)));
}

// A device or a pipe, which must not be replaced.
bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

fs::path resolve(const fs::path& path) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(behind_links(path), error);
  if (error) reject(path, error.value());
  if (target.empty()) reject(path, ENOENT);
  if (fs::is_directory(target, error)) reject(path, EISDIR);
  return target;
}

// A file beside its target, which is removed unless it has taken that one's place.
class Draft {
 public:
  explicit Draft(const fs::path& target)
      : path_(fmt::format("{}.{}.tmp", target.string(), getpid())) {}
  ~Draft() { std::remove(path_.c_str()); }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const fs::path& path() const { return path_; }

  // On failure, errno says why.
  bool replace(const fs::path& target) const {
    try {
      RawFile(path_, O_WRONLY).sync();  // Or a crash could leave the new name on an empty file.
    } catch (const InputError&) {
      return false;
    }
    std::error_code ignored;
    if (const fs::file_status former = status(target, ignored); exists(former)) {
      permissions(path_, former.permissions(), ignored);
    }
    return std::rename(path_.c_str(), target.c_str()) == 0;
  }

 private:
  fs::path path_;
};

}  // namespace

fs::path behind_links(fs::path path) {
  constexpr int kMostLinks = 40;  // Then they form a loop, which opening the file will report.
  std::error_code error;
  for (int i = 0; i < kMostLinks && fs::is_symlink(path, error); ++i) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

void expect_writable(const fs::path& path) {
  if (is_stream(path)) return;
  const Draft draft(resolve(path));
  if (!std::ofstream(draft.path())) reject(path, errno);
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  if (equivalent(a, b, ignored)) return true;
  const auto meant = [&](const fs::path& path) {
    return weakly_canonical(absolute(behind_links(path), ignored), ignored);
  };
  return !meant(a).empty() && meant(a) == meant(b);
}

void expect_different(const fs::path& output, const fs::path& input, std::string_view what) {
  if (!is_same_file(output, input)) return;
  throw InputError(fmt::format("{} is {} itself; give -o another name", output.string(), what));
}

void write_file(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  const auto write_to = [&](const fs::path& file) {
    std::ofstream out(file, std::ios::binary);
    write(out);
    out.close();
    if (!out) reject(path, errno);
  };
  if (is_stream(path)) return write_to(path);
  const fs::path target = resolve(path);
  const Draft draft(target);
  write_to(draft.path());
  if (!draft.replace(target)) reject(path, errno);
}

}  // namespace shardwright
