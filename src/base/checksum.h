#pragma once

#include <cstdint>
#include <memory>
#include <span>

// The 64-bit XXH3 hash.
namespace shardwright {

std::uint64_t checksum_of(std::span<const std::byte> bytes, std::uint64_t seed = 0);

// The same hash, for bytes that arrive in several pieces.
class RunningChecksum {
 public:
  RunningChecksum();
  void add(std::span<const std::byte> bytes);
  std::uint64_t value() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace shardwright
