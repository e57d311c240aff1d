#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace shardwright {

// What a device's memory is used for.
enum class MemoryKind : std::uint8_t {
  weights,
  gradients,  // The weights' gradients.
  optimizer,
  activations,
  inputs,   // The model's inputs and constants.
  buffers,  // The buffers of reshardings, and the gradients of activations.
};
inline constexpr std::size_t kMemoryKindCount = 6;

inline std::string_view name_of(MemoryKind kind) {
  constexpr std::array<std::string_view, kMemoryKindCount> kNames{
      "weights", "gradients", "optimizer", "activations", "inputs", "buffers"};
  return kNames[static_cast<std::size_t>(kind)];
}

}  // namespace shardwright
