#pragma once

#include <optional>
#include <string_view>

#include "model/graph/tensor.h"
#include "shardwright/options.h"

namespace shardwright {

struct Optimizer {
  std::string_view name = "adam";
  int moment_count = 2;
  int moment_bytes = 4;
};

// How numbers are stored, and how weights are updated.
struct Training {
  Optimizer optimizer;
  std::optional<ElementType> precision;
  std::optional<ElementType> gradient_precision;

  int bytes_of(const ElementType& type) const {
    return type.is_float && precision ? precision->bytes : type.bytes;
  }
  int gradient_bytes(int weight_bytes) const {
    return gradient_precision ? gradient_precision->bytes : weight_bytes;
  }
  // For each element. A narrow weight also has a 32-bit master copy.
  int state_bytes(int weight_bytes) const;
};

// Throws an InputError that names the option.
Training training_from(const StepOptions& options);
// The reverse, with each name in its one usual form.
void write_training(const Training& training, StepOptions& options);

std::string_view name_of(Recompute recompute);
std::string_view name_of(Phase phase);

}  // namespace shardwright
