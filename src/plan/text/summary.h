#pragma once

#include <string>

#include "plan/plan.h"

namespace shardwright {

// What a person wants to know of a plan, as lines of text.
std::string summarise(const Plan& plan);

}  // namespace shardwright
