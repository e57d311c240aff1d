#include "io/onnx/wire_reader.h"

#include <fmt/format.h>

#include "io/limits.h"

namespace shardwright {

void WireReader::expect(bool is_sound) const {
  if (is_sound) return;
  throw InputError(fmt::format(
      "the ONNX model is cut off or damaged near byte {}; copy or export it again", position()));
}

bool WireReader::is_at_end() {
  if (piece_.empty()) piece_ = file_.next();
  return piece_.empty();
}

std::string_view WireReader::some(std::uint64_t most) {
  expect(!is_at_end());
  const std::string_view bytes = piece_.substr(0, most);
  piece_.remove_prefix(bytes.size());
  return bytes;
}

std::uint64_t WireReader::varint(std::string& bytes) {
  std::uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    expect(shift < 64);
    bytes += some(1);
    value |= static_cast<std::uint64_t>(bytes.back() & 0x7f) << shift;
    if ((bytes.back() & 0x80) == 0) return value;
  }
}

WireReader::Field WireReader::field(std::uint64_t end) {
  enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kWithLength = 2, kFixed32 = 5 };
  constexpr std::uint64_t kMostFieldNumbers = 1 << 29;
  file_.expect_room_for(position() - skipped_bytes_, kMostDocumentBytes);
  Field field;
  const std::uint64_t tag = varint(field.header);
  expect(tag / 8 > 0 && tag / 8 < kMostFieldNumbers);
  field.number = static_cast<int>(tag / 8);
  field.has_length = tag % 8 == kWithLength;
  if (field.has_length) {
    field.length = varint(field.header);
  } else if (tag % 8 == kVarint) {
    varint(field.header);
  } else {
    expect(tag % 8 == kFixed32 || tag % 8 == kFixed64);
    field.header += take(tag % 8 == kFixed32 ? 4 : 8);
  }
  expect(position() <= end && field.length <= end - position());
  return field;
}

std::string WireReader::take(std::uint64_t length) {
  if (length > kMostFieldBytes) {
    throw InputError(
        fmt::format("near byte {}, a field that is not a tensor's data is longer than {} MiB; "
                    "export the model again",
                    position(), kMostFieldBytes >> 20));
  }
  std::string bytes;
  while (bytes.size() < length) bytes += some(length - bytes.size());
  return bytes;
}

void WireReader::skip(std::uint64_t length) {
  forget(length);
  while (length > 0) length -= some(length).size();
}

void WireReader::forget(std::uint64_t length) { skipped_bytes_ += length; }

}  // namespace shardwright
