#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "hardware/cluster.h"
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
  // fp8 or tf32, if products use a narrower format than the one in which their operands are stored.
  std::optional<NumberFormat> product_format = {};
  bool shards_gradients = false;         // Like the optimizer's state, as in ZeRO-2.
  int least_gradient_bytes = 0;          // The stack's, which `gradient_precision` overrides.
  std::vector<std::string> frozen = {};  // As in StepOptions, like the next.
  std::optional<std::int64_t> lora_rank = {};

  double bytes_of(const ElementType& type) const {
    return type.is_float && precision ? precision->bytes : type.bits / 8.0;
  }
  // A quantised weight that is not trained keeps its width under any precision.
  double bytes_of(const Tensor& tensor) const {
    const bool is_quantised = tensor.is_frozen && tensor.type.bytes == 1;
    return is_quantised ? tensor.type.bits / 8.0 : bytes_of(tensor.type);
  }
  double gradient_bytes(double weight_bytes) const {
    return gradient_precision ? gradient_precision->bytes
                              : std::max<double>(weight_bytes, least_gradient_bytes);
  }
  // The optimizer's bytes for each element of a weight. They include a 32-bit master copy if the
  // weight is narrower than that.
  double state_bytes(double weight_bytes) const;
};

// Throws an InputError that names the option.
Training training_from(const StepOptions& options);
// The inverse of training_from. It writes each name in its canonical form.
void write_training(const Training& training, StepOptions& options);

std::string_view name_of(Recompute recompute);
std::string_view name_of(Phase phase);

}  // namespace shardwright
