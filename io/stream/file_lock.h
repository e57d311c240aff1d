#pragma once

#include <optional>
#include <string>
#include <thread>

#include "io/stream/raw_file.h"

namespace shardwright {

// Keeps other processes from locking the same path while this object lives. A file that a killed
// run has left behind does no harm.
//
// On GPFS, Lustre and NFS, `flock` may hold only on one host, or not exist. So the file also names
// its holder, who raises a count in it every second. Another host watches that count.
class FileLock {
 public:
  // Throws an InputError that names the holder, if there is one.
  explicit FileLock(std::filesystem::path path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  // Throws an InputError if another process has taken the lock, as it may if this one was suspended
  // or cut off, or if both started in the same instant.
  void expect_held() const;

 private:
  bool try_to_lock();
  bool has_live_holder() const;
  void beat(const std::stop_token& stop) const;

  std::filesystem::path path_;
  std::string own_name_;  // The file's first line.
  std::optional<RawFile> file_;
  bool has_flock_ = true;
  std::jthread heartbeat_;
};

}  // namespace shardwright
