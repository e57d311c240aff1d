#pragma once

#include "shardwright/shardwright.h"

// Each throws an InputError that names the option.
namespace shardwright {

void validate(const SolveRequest& request);
void validate(const InspectRequest& request);

}  // namespace shardwright
