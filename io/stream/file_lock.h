#pragma once

#include <optional>

#include "io/stream/raw_file.h"

namespace shardwright {

// Keeps other processes from locking the same path while this object lives. The system lets go of
// the lock when the process dies, so a file that a killed run has left behind does no harm.
class FileLock {
 public:
  // Throws an InputError that names the holder, if there is one.
  explicit FileLock(std::filesystem::path path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  // False on a file system without locks.
  bool is_enforced() const { return is_enforced_; }

 private:
  bool try_to_lock();

  std::filesystem::path path_;
  std::optional<RawFile> file_;
  bool is_enforced_ = true;
};

}  // namespace shardwright
