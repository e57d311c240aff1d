#pragma once

#include <string>

#include "plan/plan.h"

namespace shardwright {

// The text that `solve` prints: what the plan is, its figures, and what it was compared with.
std::string summarise(const Plan& plan);

}  // namespace shardwright
