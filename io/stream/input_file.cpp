#include "io/stream/input_file.h"

#include <fmt/format.h>

#include "io/limits.h"

namespace shardwright {

InputFile::InputFile(std::unique_ptr<ByteSource> stored)
    : stored_(stored.get()), content_(as_utf8(unzipped(std::move(stored)))) {}

std::string_view InputFile::next() {
  const std::string_view piece = content_->next();
  checksum_.add(std::as_bytes(std::span(piece)));
  return piece;
}

std::string InputFile::read_rest(std::uint64_t most_bytes) {
  std::string text;
  while (!peek().empty()) {
    text += next();
    expect_room_for(text.size(), most_bytes);
  }
  return text;
}

void InputFile::expect_room_for(std::uint64_t held_bytes, std::uint64_t most_bytes) const {
  if (held_bytes > most_bytes) {
    throw InputError(fmt::format(
        "it is longer than {} MiB, the limit for such a file; check that it is the right one",
        most_bytes >> 20));
  }
  expect_in_proportion(held_bytes);
}

void InputFile::expect_in_proportion(std::uint64_t held_bytes) const {
  if (held_bytes > kFreeHeldBytes + kMostExpansion * stored_->bytes_given()) {
    throw InputError(
        fmt::format("it unzips to more than {} times its size; if that is meant, unzip it first",
                    kMostExpansion));
  }
}

}  // namespace shardwright
