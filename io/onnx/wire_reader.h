#pragma once

#include <string>

#include "io/stream/input_file.h"

namespace shardwright {

// Reads protobuf's wire format, field by field. Protobuf's own stream counts in 32 bits, and so
// cannot read past 2 GiB. A damaged file is an InputError.
class WireReader {
 public:
  struct Field {
    int number = 0;
    bool has_length = false;   // If false, the field is a number, and `header` holds all of it.
    std::uint64_t length = 0;  // The bytes of content that are still to be taken or skipped.
    std::string header;
  };

  explicit WireReader(InputFile& file) : file_(file) {}

  std::uint64_t position() const { return file_.bytes_read() - piece_.size(); }
  bool is_at_end();

  // The next field of a message that ends at `end`.
  Field field(std::uint64_t end);
  std::string take(std::uint64_t length);
  // Bytes that are skipped, or taken and then forgotten, do not count towards the limits on a
  // document's size.
  void skip(std::uint64_t length);
  void forget(std::uint64_t length);

  void expect(bool is_sound) const;

 private:
  // Reads at least one byte, and at most `most`.
  std::string_view some(std::uint64_t most);
  std::uint64_t varint(std::string& bytes);

  InputFile& file_;
  std::string_view piece_;
  std::uint64_t skipped_bytes_ = 0;
};

}  // namespace shardwright
