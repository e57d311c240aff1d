#pragma once

#include "base/warn.h"
#include "io/checkpoint/checkpoint_file.h"
#include "io/stream/file_lock.h"

// A checkpoint's path stands for two files: the latest, and PATH.previous. All is collective, and a
// failure is an InputError on all ranks that starts with the path.
namespace shardwright {

struct SoundCheckpoint {
  CheckpointFile file;
  bool is_latest = true;
};

// The latest, or with a warning the one before, if the latest is damaged.
SoundCheckpoint open_sound_checkpoint(const std::filesystem::path& path, const Communicator& ranks,
                                      const Warn& warn);

// The checkpoints of one run, which no other may use meanwhile.
class CheckpointStore {
 public:
  CheckpointStore(const std::filesystem::path& path, const Communicator& ranks, const Warn& warn);

  // What an earlier run has left, until the first save.
  const std::optional<SoundCheckpoint>& found() const { return found_; }
  // If this fails or is killed, the last one that was saved stays.
  void save(const CheckpointHeader& header, std::vector<Strategy> plan, const Persist& persist);

 private:
  void expect_shared_folder() const;
  void put_in_place(const std::filesystem::path& draft) const;

  std::filesystem::path path_;
  Communicator ranks_;
  std::optional<FileLock> lock_;  // On rank 0.
  std::optional<SoundCheckpoint> found_;
  bool must_keep_previous_ = false;  // Since the latest is damaged.
};

}  // namespace shardwright
