#include <fmt/format.h>
#include <iconv.h>

#include <array>
#include <cerrno>

#include "io/stream/byte_source.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

using namespace std::string_view_literals;

struct Encoding {
  const char* name;
  std::string_view mark;
  std::string_view opening_brace;  // JSON may come without a mark.
};

// UTF-32 comes first, since its little-endian mark starts with UTF-16's.
constexpr std::array<Encoding, 5> kEncodings{{{"UTF-32LE", "\xFF\xFE\0\0"sv, "{\0\0\0"sv},
                                              {"UTF-32BE", "\0\0\xFE\xFF"sv, "\0\0\0{"sv},
                                              {"UTF-16LE", "\xFF\xFE", "{\0"sv},
                                              {"UTF-16BE", "\xFE\xFF", "\0{"sv},
                                              {"UTF-8", "\xEF\xBB\xBF", "\xEF\xBB\xBF"}}};

class DecodedBytes final : public ByteSource {
 public:
  DecodedBytes(std::unique_ptr<ByteSource> encoded, const Encoding& encoding)
      : encoded_(std::move(encoded)),
        name_(encoding.name),
        waiting_(encoded_->next()),
        converter_(iconv_open("UTF-8", name_)) {
    if (reinterpret_cast<std::intptr_t>(converter_) == -1) {
      throw InputError(fmt::format("this system cannot read {}; save the file as UTF-8", name_));
    }
    if (waiting_.starts_with(encoding.mark)) waiting_.erase(0, encoding.mark.size());
  }
  ~DecodedBytes() override { iconv_close(converter_); }
  DecodedBytes(const DecodedBytes&) = delete;
  DecodedBytes& operator=(const DecodedBytes&) = delete;

 private:
  std::string_view produce() override {
    waiting_ += encoded_->next();
    piece_.resize(2 * waiting_.size());
    char* in = waiting_.data();
    char* out = piece_.data();
    std::size_t in_left = waiting_.size();
    std::size_t out_left = piece_.size();
    iconv(converter_, &in, &in_left, &out, &out_left);
    // The end of a piece may fall within a character.
    if (in_left > 0 && (errno != EINVAL || encoded_->peek().empty())) {
      throw InputError(fmt::format(
          "byte {}: the file starts as {}, but does not go on so; save it again as UTF-8",
          encoded_->bytes_given() - in_left, name_));
    }
    waiting_.erase(0, waiting_.size() - in_left);
    return {piece_.data(), piece_.size() - out_left};
  }

  std::unique_ptr<ByteSource> encoded_;
  const char* name_;
  std::string waiting_;
  iconv_t converter_;
  std::string piece_;
};

}  // namespace

std::unique_ptr<ByteSource> as_utf8(std::unique_ptr<ByteSource> source) {
  for (const Encoding& encoding : kEncodings) {
    if (source->peek().starts_with(encoding.mark) ||
        source->peek().starts_with(encoding.opening_brace)) {
      return std::make_unique<DecodedBytes>(std::move(source), encoding);
    }
  }
  return source;
}

}  // namespace shardwright
