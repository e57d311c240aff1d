#pragma once

#include <functional>

#include "io/checkpoint/checkpoint_header.h"
#include "partition/mpi/communicator.h"

// One checkpoint, in the format of docs/checkpoints.md. Each rank writes and reads only its own
// columns. All is collective, and a failure is an InputError on all ranks, without the path.
namespace shardwright {

// Takes this rank's state through an archive, and must not communicate.
using Persist = std::function<void(Archive&)>;

// A new file, whole and on the disk when this returns. Rank 0's `plan` is stored.
void write_checkpoint(const std::filesystem::path& path, const CheckpointHeader& header,
                      std::vector<Strategy> plan, const Persist& persist,
                      const Communicator& ranks);

// The last step of writing: puts the checksum of all the rest at the start of the file.
void seal_checkpoint(const std::filesystem::path& path, const Communicator& ranks);

class CheckpointFile {
 public:
  // Nothing, unless every byte is as it was written. Throws if the format is a newer one.
  static std::optional<CheckpointFile> open(const std::filesystem::path& path,
                                            const Communicator& ranks);

  const CheckpointHeader& header() const { return header_; }
  // The best plan's strategies, for the nodes of the source. Not collective.
  std::vector<Strategy> plan() const;
  void load(const Persist& persist) const;

 private:
  CheckpointFile(Hdf5File file, const Communicator& ranks)
      : file_(std::move(file)), ranks_(ranks) {}

  Hdf5File file_;
  Communicator ranks_;
  CheckpointHeader header_;
};

}  // namespace shardwright
