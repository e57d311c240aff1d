#include "io/stream/byte_source.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "shardwright/error.h"

namespace shardwright {
namespace {

class DiskBytes final : public ByteSource {
 public:
  explicit DiskBytes(const std::filesystem::path& path) : file_(std::fopen(path.c_str(), "rbe")) {
    if (file_) return;
    const char* cause = std::strerror(errno);
    throw InputError(
        fmt::format("cannot open the file: {}; {}", cause,
                    path.native().starts_with("/dev/fd/")
                        ? "a launcher does not pass on <(...), so use a named pipe or /dev/stdin"
                        : "check the path"));
  }

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::string_view produce() override {
    const std::size_t count = std::fread(piece_.data(), 1, piece_.size(), file_.get());
    if (std::ferror(file_.get()) == 0) return {piece_.data(), count};
    throw InputError(fmt::format("cannot read the file: {}; check the path", std::strerror(errno)));
  }

  std::string piece_ = std::string(kPieceBytes, '\0');
  std::unique_ptr<std::FILE, Close> file_;
};

class SharedBytes final : public ByteSource {
 public:
  SharedBytes(const std::filesystem::path& path, Communicator ranks) : ranks_(std::move(ranks)) {
    ranks_.fail_together([&] {
      if (ranks_.rank() == 0) pipe_.emplace(path);
    });
  }

 private:
  std::string_view produce() override {
    std::string_view mine;
    ranks_.fail_together([&] {
      if (pipe_) mine = pipe_->next();
    });
    piece_ = ranks_.all_gather(std::vector<char>(mine.begin(), mine.end()));
    return {piece_.data(), piece_.size()};
  }

  Communicator ranks_;
  std::optional<DiskBytes> pipe_;
  std::vector<char> piece_;
};

class ViewedBytes final : public ByteSource {
 public:
  explicit ViewedBytes(std::string_view bytes) : rest_(bytes) {}

 private:
  std::string_view produce() override {
    const std::string_view piece = rest_.substr(0, kPieceBytes);
    rest_.remove_prefix(piece.size());
    return piece;
  }

  std::string_view rest_;
};

}  // namespace

bool is_pipe(const std::filesystem::path& path, const Communicator& ranks) {
  std::error_code ignored;
  return ranks.any(ranks.rank() == 0 && is_other(path, ignored));
}

std::unique_ptr<ByteSource> open_bytes(const std::filesystem::path& path,
                                       const Communicator& ranks) {
  if (is_pipe(path, ranks)) return std::make_unique<SharedBytes>(path, ranks);
  return std::make_unique<DiskBytes>(path);
}

std::unique_ptr<ByteSource> view_bytes(std::string_view bytes) {
  return std::make_unique<ViewedBytes>(bytes);
}

}  // namespace shardwright
