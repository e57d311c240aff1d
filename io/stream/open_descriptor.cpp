#include "io/stream/open_descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <streambuf>
#include <string>
#include <utility>

#include "base/numbers.h"

namespace shardwright {
namespace {

namespace fs = std::filesystem;

bool is_open_on(int descriptor, const struct stat& file) {
  struct stat opened {};
  return fstat(descriptor, &opened) == 0 && opened.st_dev == file.st_dev &&
         opened.st_ino == file.st_ino;
}

// /dev/stdout and /dev/fd are links into /proc/self/fd, whose entries are named by number.
std::optional<int> descriptor_behind_links(const fs::path& path, int links_left = 40) {
  std::error_code error;
  if (equivalent(path.parent_path(), "/proc/self/fd", error)) {
    const std::optional<std::int64_t> number = parse_whole_number(path.filename().native());
    if (number && std::in_range<int>(*number)) return static_cast<int>(*number);
  }
  const fs::path target = read_symlink(path, error);
  if (error || links_left == 0) return std::nullopt;
  return descriptor_behind_links(path.parent_path() / target, links_left - 1);
}

class DescriptorBuffer final : public std::streambuf {
 public:
  explicit DescriptorBuffer(int descriptor) : descriptor_(descriptor) { start_afresh(); }

  int error_number() const { return error_number_; }

 private:
  void start_afresh() { setp(bytes_.data(), bytes_.data() + bytes_.size()); }

  int sync() override {
    for (const char* next = pbase(); next < pptr() && error_number_ == 0;) {
      const ssize_t count = write(descriptor_, next, pptr() - next);
      if (count >= 0) {
        next += count;
      } else if (errno == EAGAIN) {  // The parent process has made its pipe non-blocking.
        pollfd room{descriptor_, POLLOUT, 0};
        poll(&room, 1, -1);
      } else if (errno != EINTR) {
        error_number_ = errno;
      }
    }
    start_afresh();
    return error_number_ == 0 ? 0 : -1;
  }

  int_type overflow(int_type byte) override {
    if (sync() != 0) return traits_type::eof();
    return byte == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(byte));
  }

  int descriptor_;
  int error_number_ = 0;
  std::string bytes_ = std::string(1 << 16, '\0');
};

}  // namespace

std::optional<int> descriptor_named(const fs::path& path) {
  if (path == "-") return STDOUT_FILENO;
  if (const std::optional<int> descriptor = descriptor_behind_links(path)) return descriptor;
  struct stat file {};
  if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return std::nullopt;
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    if (is_open_on(descriptor, file)) return descriptor;
  }
  return std::nullopt;
}

bool is_standard_output(const fs::path& path) {
  const std::optional<int> descriptor = descriptor_named(path);
  struct stat output {};
  return descriptor && fstat(STDOUT_FILENO, &output) == 0 && is_open_on(*descriptor, output);
}

int probe_descriptor(int descriptor) {
  // Even an empty write fails if the descriptor is closed or read-only, or the device is full.
  struct stat file {};
  if (write(descriptor, "", 0) < 0 || fstat(descriptor, &file) != 0) return errno;
  if (S_ISREG(file.st_mode)) {
    // Reserves the next block without changing the content. Not every file system can.
    const bool is_full =
        fallocate(descriptor, FALLOC_FL_KEEP_SIZE, file.st_size, file.st_blksize) != 0 &&
        (errno == ENOSPC || errno == EDQUOT);
    return is_full ? errno : 0;
  }
  pollfd state{descriptor, POLLOUT, 0};
  return poll(&state, 1, 0) > 0 && (state.revents & POLLERR) != 0 ? EPIPE : 0;
}

int write_to_descriptor(int descriptor, const std::function<void(std::ostream&)>& write) {
  DescriptorBuffer buffer(descriptor);
  std::ostream out(&buffer);
  write(out);
  out.flush();
  return buffer.error_number();
}

}  // namespace shardwright
