#pragma once

#include "cost/step/analysis.h"

namespace shardwright {

// Throws an InputError if the kernel cannot run on a part of the batch at a time, and has to.
NodeKind kind_of_operation(const Analysis& analysis, const Kernel& kernel,
                           const KernelRule& composed);

// A root tensor as it is held between operations.
Operand held_operand(const Analysis& analysis, TensorId root);

}  // namespace shardwright
