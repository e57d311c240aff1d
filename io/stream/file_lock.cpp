#include "io/stream/file_lock.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>
#include <fstream>
#include <mutex>

#include "base/host_name.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

using namespace std::chrono_literals;

constexpr auto kBeatInterval = 1s;
constexpr auto kSilenceOfTheDead = 10s;
// The ranks of a job that was just killed may take a moment to go.
constexpr auto kTimeToDie = 2500ms;

// The file is opened anew each time, since only that makes NFS ask its server.
std::string read_up_to(char end, const std::filesystem::path& path) {
  std::string text;
  std::getline(std::ifstream(path), text, end);
  return text;
}

bool comes_true_within(std::chrono::milliseconds time, const auto& condition) {
  constexpr auto kPause = 100ms;
  for (; time > 0ms; time -= kPause) {
    if (condition()) return true;
    std::this_thread::sleep_for(kPause);
  }
  return false;
}

}  // namespace

FileLock::FileLock(std::filesystem::path path)
    : path_(std::move(path)), own_name_(fmt::format("process {} on {}", getpid(), host_name())) {
  if (!comes_true_within(kTimeToDie, [&] { return try_to_lock(); }) || has_live_holder()) {
    const std::string holder = read_up_to('\n', path_);
    throw InputError(fmt::format(
        "it belongs to a run that is still alive ({}); wait for that run, or choose another path",
        holder.empty() ? "it holds " + path_.string() : holder));
  }
  const std::string line = own_name_ + "\n";
  file_->resize(0);
  file_->write(0, std::as_bytes(std::span(line)));
  file_->sync();
  heartbeat_ = std::jthread([this](const std::stop_token& stop) { beat(stop); });
}

bool FileLock::try_to_lock() {
  file_.emplace(path_, O_RDWR | O_CREAT | O_NOFOLLOW);
  if (flock(file_->descriptor(), LOCK_EX | LOCK_NB) != 0) {
    has_flock_ = errno == EWOULDBLOCK;
    return !has_flock_;
  }
  // The last holder may have removed the file in the meantime.
  struct stat locked {};
  struct stat named {};
  return fstat(file_->descriptor(), &locked) == 0 && stat(path_.c_str(), &named) == 0 &&
         locked.st_ino == named.st_ino;
}

bool FileLock::has_live_holder() const {
  const std::string holder = read_up_to('\n', path_);
  if (holder.empty() || (has_flock_ && holder.ends_with(" on " + host_name()))) return false;
  const std::string first = read_up_to('\0', path_);
  return comes_true_within(kSilenceOfTheDead, [&] { return read_up_to('\0', path_) != first; });
}

// Only the count is written, so a holder that has lost the lock does not take it back.
void FileLock::beat(const std::stop_token& stop) const {
  std::mutex mutex;
  std::unique_lock guard(mutex);
  std::condition_variable_any never;
  for (std::int64_t count = 1;; ++count) {
    never.wait_for(guard, stop, kBeatInterval, [] { return false; });
    if (stop.stop_requested()) return;
    if (read_up_to('\n', path_) != own_name_) continue;
    // A failure here shows again when the checkpoint is saved, where it can be reported.
    const std::string line = fmt::format("{}\n", count);
    std::ignore = pwrite(file_->descriptor(), line.data(), line.size(), std::ssize(own_name_) + 1);
    fdatasync(file_->descriptor());
  }
}

void FileLock::expect_held() const {
  const std::string holder = read_up_to('\n', path_);
  if (holder.empty() || holder == own_name_) return;
  throw InputError(fmt::format("another run has taken it over ({}); end one of the two", holder));
}

FileLock::~FileLock() {
  if (read_up_to('\n', path_) == own_name_) unlink(path_.c_str());
}

}  // namespace shardwright
