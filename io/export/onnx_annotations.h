#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "plan/sharding.h"

namespace shardwright {

inline constexpr std::size_t kLargestMessageBytes = std::numeric_limits<std::int32_t>::max();

// Returns the model's bytes with the sharding annotations of IR version 11. An InputError does not
// name the model's file, so call this within `naming_file`.
std::string annotated_onnx(const std::string& model, const Sharding& sharding, const Mesh& mesh);

}  // namespace shardwright
