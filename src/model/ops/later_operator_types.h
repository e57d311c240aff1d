#pragma once

#include <vector>

#include "model/ops/operator_types.h"

namespace shardwright {

// The types that version 1 of the cost model has no rule for, and so runs whole.
const std::vector<OperatorType>& later_operator_types();

}  // namespace shardwright
