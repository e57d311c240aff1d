#include <fmt/format.h>

#define ZLIB_CONST
#include <zlib.h>

#include "io/limits.h"
#include "io/stream/byte_source.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

class UnzippedBytes final : public ByteSource {
 public:
  explicit UnzippedBytes(std::unique_ptr<ByteSource> zipped) : zipped_(std::move(zipped)) {
    constexpr int kWithGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kWithGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  ~UnzippedBytes() override { inflateEnd(&stream_); }
  UnzippedBytes(const UnzippedBytes&) = delete;
  UnzippedBytes& operator=(const UnzippedBytes&) = delete;

 private:
  [[noreturn]] static void reject(std::string_view state) {
    throw InputError(fmt::format("the gzipped data is {}; copy or export the file again", state));
  }

  std::string_view produce() override {
    if (bytes_given() > kMostUnzippedBytes) {
      throw InputError(
          fmt::format("it unzips to more than {} GiB; if that is meant, unzip it first",
                      kMostUnzippedBytes >> 30));
    }
    stream_.next_out = reinterpret_cast<Bytef*>(piece_.data());
    stream_.avail_out = piece_.size();
    while (stream_.avail_out > 0 && has_more()) {
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status == Z_BUF_ERROR) reject("cut off");
      if (status != Z_OK && status != Z_STREAM_END) reject("damaged");
      // A file may be several gzip members in a row.
      is_between_members_ = status == Z_STREAM_END;
      if (is_between_members_) inflateReset(&stream_);
    }
    return {piece_.data(), piece_.size() - stream_.avail_out};
  }

  bool has_more() {
    if (stream_.avail_in == 0) {
      const std::string_view bytes = zipped_->next();
      stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
      stream_.avail_in = bytes.size();
    }
    return stream_.avail_in > 0 || !is_between_members_;
  }

  std::unique_ptr<ByteSource> zipped_;
  z_stream stream_{};
  bool is_between_members_ = false;
  std::string piece_ = std::string(kPieceBytes, '\0');
};

}  // namespace

std::unique_ptr<ByteSource> unzipped(std::unique_ptr<ByteSource> source) {
  if (!source->peek().starts_with("\x1f\x8b")) return source;
  return std::make_unique<UnzippedBytes>(std::move(source));
}

}  // namespace shardwright
