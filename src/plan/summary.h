#pragma once

#include <string>

#include "plan/plan.h"

namespace shardwright {

// What a person wants to know of a plan, as lines of text.
std::string summarise(const Plan& plan);

// Such as "1.93 s", "240.1 ms" or "532,843".
std::string amount_text(const Amount& amount);

}  // namespace shardwright
