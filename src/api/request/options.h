#pragma once

#include "shardwright/options.h"

namespace shardwright {

// Some of MindSpore's options are other names for --memory, --phase and --epsilon. This fills in
// each from the other, and throws an InputError if they contradict each other or are out of range.
void reconcile(ProblemOptions& problem, SearchOptions& search);

// Those that change the problem, beyond what its other fields say.
MindSporeOptions defining_options(const ProblemOptions& problem);

// What `shardwright options` prints.
std::string list_options(ProblemOptions problem, SearchOptions search);

}  // namespace shardwright
