#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "partition/mpi/communicator.h"

// The stages that an input passes on its way from the disk. A failure is an InputError without the
// path.
namespace shardwright {

class ByteSource {
 public:
  static constexpr std::size_t kPieceBytes = 1 << 16;

  virtual ~ByteSource() = default;

  // The piece that `next` will return. The first piece is full, unless it is also the last.
  std::string_view peek() {
    if (!ahead_) ahead_ = produce();
    return *ahead_;
  }

  // The next piece, which stays valid until the following call. It is empty at the end.
  std::string_view next() {
    const std::string_view piece = peek();
    if (!piece.empty()) ahead_.reset();
    bytes_given_ += piece.size();
    return piece;
  }

  std::uint64_t bytes_given() const { return bytes_given_; }

 private:
  virtual std::string_view produce() = 0;

  std::optional<std::string_view> ahead_;
  std::uint64_t bytes_given_ = 0;
};

// Collective. Whether rank 0 finds a pipe or the like at the path.
bool is_pipe(const std::filesystem::path& path, const Communicator& ranks);
// Collective. A pipe can be read only once, so rank 0 reads it and sends each piece to the other
// ranks. Reading a pipe is therefore collective too.
std::unique_ptr<ByteSource> open_bytes(const std::filesystem::path& path,
                                       const Communicator& ranks);
// The bytes must outlive the source.
std::unique_ptr<ByteSource> view_bytes(std::string_view bytes);

// Returns the source itself if it is not gzipped.
std::unique_ptr<ByteSource> unzipped(std::unique_ptr<ByteSource> source);
// Returns the source itself unless its first bytes show a byte-order mark, UTF-16 or UTF-32.
std::unique_ptr<ByteSource> as_utf8(std::unique_ptr<ByteSource> source);

}  // namespace shardwright
