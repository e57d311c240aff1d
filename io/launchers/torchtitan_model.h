#pragma once

#include <string>

#include "base/warn.h"
#include "launchers/rules.h"

namespace shardwright {

// The part of a torchtitan module that builds the model. torchtitan has names for only a few sizes,
// so this builds any from its helpers.
struct TorchtitanModel {
  std::string imports;
  std::string constants;  // The model's shape.
  // Defines `model(parallelism)`, and uses SEQUENCE and ATTENTION, which is the backend's name.
  std::string functions;
};

TorchtitanModel torchtitan_model(const Job& job, const Warn& warn);

}  // namespace shardwright
