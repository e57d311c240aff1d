#pragma once

#include <optional>
#include <string>

#include "base/warn.h"
#include "shardwright/options.h"

namespace shardwright {

// The arguments of `shardwright reshard`, as they were typed.
struct ReshardRequest {
  ProblemOptions problem;
  std::string shape;
  std::optional<std::string> new_shape;
  std::string element_type;
  std::string from;
  std::string to;
  std::optional<std::string> partial_axes;
};

// Returns the steps and their price, for a person to read. Throws an InputError.
std::string describe_resharding(const ReshardRequest& request, const Warn& warn);

}  // namespace shardwright
