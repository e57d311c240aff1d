#pragma once

#include <cstdint>
#include <filesystem>
#include <span>

namespace shardwright {

// A file descriptor, for reading and writing at given places. A failure is an InputError with the
// system's reason alone.
class RawFile {
 public:
  // The flags are those of open(2).
  RawFile(const std::filesystem::path& path, int flags);
  ~RawFile();
  RawFile(const RawFile&) = delete;
  RawFile& operator=(const RawFile&) = delete;

  int descriptor() const { return descriptor_; }
  std::uint64_t size_bytes() const;
  void resize(std::uint64_t size_bytes) const;
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  // Waits until everything written is on the disk.
  void sync() const;

 private:
  int descriptor_;
};

}  // namespace shardwright
