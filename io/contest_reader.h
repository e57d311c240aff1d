#pragma once

#include <functional>
#include <string_view>

#include "problem/problem.h"

namespace shardwright {

// Reads a problem of the ASPLOS 2025 contest (IOPDDL) as a stream, sharing equal tables as they
// come. `next_text` gives the JSON piece by piece, and an empty piece at the end.
Problem read_contest_problem(const std::function<std::string_view()>& next_text);

}  // namespace shardwright
