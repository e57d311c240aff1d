#include "io/stream/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "io/stream/open_descriptor.h"
#include "io/stream/raw_file.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void reject(const fs::path& path, int error_number) {
  const bool is_full = error_number == ENOSPC || error_number == EDQUOT;
  throw InputError(fmt::format("{}: cannot write the file: {}; {}choose another path",
                               path == "-" ? "standard output" : path.string(),
                               std::strerror(error_number), is_full ? "make room, or " : ""));
}

void expect_success(const fs::path& path, int error_number) {
  if (error_number != 0) reject(path, error_number);
}

// A device or a pipe, which must not be replaced.
bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

// Returns 0 or an errno.
int probe_stream(const fs::path& path) {
  // Opening and closing a named pipe would tell its reader that the output has ended.
  if (std::error_code ignored; is_fifo(path, ignored)) {
    return access(path.c_str(), W_OK) == 0 ? 0 : errno;
  }
  const int descriptor = open(path.c_str(), O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (descriptor < 0) return errno;
  const int error_number = probe_descriptor(descriptor);
  close(descriptor);
  return error_number;
}

// Returns 0 or an errno.
int write_to_path(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  std::ofstream out(path, std::ios::binary);
  if (!out) return errno;
  write(out);
  out.close();
  if (out) return 0;
  return errno != 0 ? errno : EIO;
}

fs::path file_to_replace(const fs::path& path) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(behind_links(path), error);
  if (error) reject(path, error.value());
  if (target.empty()) reject(path, ENOENT);
  if (fs::is_directory(target, error)) reject(path, EISDIR);
  return target;
}

// A temporary file beside its target. It is removed unless it has replaced the target.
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
      RawFile(path_, O_WRONLY).sync();  // Without this, a crash could leave an empty target.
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
  constexpr int kMostLinks = 40;  // More form a loop, which opening the file will report.
  std::error_code error;
  for (int i = 0; i < kMostLinks && fs::is_symlink(path, error); ++i) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

void expect_writable(const fs::path& path) {
  if (const std::optional<int> descriptor = descriptor_named(path)) {
    return expect_success(path, probe_descriptor(*descriptor));
  }
  if (is_stream(path)) return expect_success(path, probe_stream(path));
  // A full disk often still takes an empty file.
  const Draft draft(file_to_replace(path));
  expect_success(
      path, write_to_path(draft.path(), [](std::ostream& out) { out << std::string(512, ' '); }));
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
  if (!is_same_file(output == "-" ? "/dev/stdout" : output, input)) return;
  throw InputError(fmt::format("{} is {} itself; give -o another name", output.string(), what));
}

void write_file(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  if (const std::optional<int> descriptor = descriptor_named(path)) {
    return expect_success(path, write_to_descriptor(*descriptor, write));
  }
  if (is_stream(path)) return expect_success(path, write_to_path(path, write));
  const fs::path target = file_to_replace(path);
  const Draft draft(target);
  expect_success(path, write_to_path(draft.path(), write));
  if (!draft.replace(target)) reject(path, errno);
}

}  // namespace shardwright
