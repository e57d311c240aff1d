#pragma once

#include "cost/step/analysis.h"

namespace shardwright {

// Throws an InputError if there are micro-batches and the kernel needs the whole batch at once.
NodeKind kind_of_operation(const Analysis& analysis, const Kernel& kernel,
                           const KernelRule& composed);

// A root tensor as it is held between operations.
Operand held_operand(const Analysis& analysis, TensorId root);

}  // namespace shardwright
