#include "io/stream/raw_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "shardwright/error.h"

namespace shardwright {
namespace {

auto checked(auto result) {
  if (result < 0) throw InputError(std::strerror(errno));
  return result;
}

// pread and pwrite may transfer fewer bytes than they are asked to.
void transfer_all(const auto& transfer, int descriptor, std::uint64_t offset, auto bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        transfer(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (checked(count) == 0) throw InputError("the file ends too soon");
    bytes = bytes.subspan(count);
    offset += count;
  }
}

}  // namespace

RawFile::RawFile(const std::filesystem::path& path, int flags)
    : descriptor_(checked(open(path.c_str(), flags | O_CLOEXEC, 0666))) {}

RawFile::~RawFile() { close(descriptor_); }

std::uint64_t RawFile::size_bytes() const { return checked(lseek(descriptor_, 0, SEEK_END)); }

void RawFile::resize(std::uint64_t size_bytes) const {
  checked(ftruncate(descriptor_, static_cast<off_t>(size_bytes)));
}

void RawFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  transfer_all(pread, descriptor_, offset, bytes);
}

void RawFile::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  transfer_all(pwrite, descriptor_, offset, bytes);
}

void RawFile::sync() const {
  // Some file systems cannot sync a folder.
  if (fsync(descriptor_) < 0 && errno != EINVAL) checked(-1);
}

}  // namespace shardwright
