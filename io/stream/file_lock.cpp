#include "io/stream/file_lock.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <thread>

#include "shardwright/error.h"

namespace shardwright {
namespace {

std::string this_process() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("process {} on {}\n", getpid(), host.data());
}

}  // namespace

FileLock::FileLock(std::filesystem::path path) : path_(std::move(path)) {
  // The ranks of a job that was just killed may take a moment to go.
  constexpr int kTries = 25;
  for (int i = 0; i < kTries; ++i) {
    if (try_to_lock()) {
      file_->resize(0);
      // The holder's name only serves the message below, so a failure to write it does not matter.
      const std::string holder = this_process();
      std::ignore = write(file_->descriptor(), holder.data(), holder.size());
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  std::string holder;
  std::getline(std::ifstream(path_), holder);
  throw InputError(fmt::format(
      "it belongs to a run that is still alive ({}); wait for that run, or choose another path",
      holder.empty() ? "it holds " + path_.string() : holder));
}

bool FileLock::try_to_lock() {
  file_.emplace(path_, O_RDWR | O_CREAT | O_NOFOLLOW);
  if (flock(file_->descriptor(), LOCK_EX | LOCK_NB) != 0) {
    is_enforced_ = errno == EWOULDBLOCK;
    return !is_enforced_;
  }
  // The last holder may have removed the file in the meantime.
  struct stat locked {};
  struct stat named {};
  return fstat(file_->descriptor(), &locked) == 0 && stat(path_.c_str(), &named) == 0 &&
         locked.st_ino == named.st_ino;
}

FileLock::~FileLock() { unlink(path_.c_str()); }

}  // namespace shardwright
