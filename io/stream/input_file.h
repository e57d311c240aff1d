#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/checksum.h"
#include "io/stream/byte_source.h"
#include "shardwright/error.h"

namespace shardwright {

// Returns `work()`, and puts the path in front of any InputError from it.
auto naming_file(const std::filesystem::path& path, const auto& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError(path.string() + ": " + error.what());
  }
}

// A file read once from start to end. On the way it is unzipped, and text is turned into UTF-8
// without a byte-order mark. Its errors leave the path to `naming_file`.
class InputFile {
 public:
  // Collective. If the path is a pipe, reading is collective too.
  explicit InputFile(const std::filesystem::path& path, const Communicator& ranks = {})
      : InputFile(open_bytes(path, ranks)) {}
  explicit InputFile(std::unique_ptr<ByteSource> stored);

  // The piece that `next` will return.
  std::string_view peek() { return content_->peek(); }
  // The next piece, which stays valid until the following call. It is empty at the end.
  std::string_view next();
  std::string read_rest(std::uint64_t most_bytes);

  std::uint64_t bytes_read() const { return content_->bytes_given(); }
  std::uint64_t checksum() const { return checksum_.value(); }

  // A reader calls this with the bytes of content that it has kept so far. Throws if they exceed
  // `most_bytes`, or are out of all proportion to the size of a gzipped file.
  void expect_room_for(std::uint64_t held_bytes, std::uint64_t most_bytes) const;
  // The second of those checks alone.
  void expect_in_proportion(std::uint64_t held_bytes) const;

 private:
  const ByteSource* stored_;  // The first stage of `content_`.
  std::unique_ptr<ByteSource> content_;
  RunningChecksum checksum_;
};

}  // namespace shardwright
