#pragma once

#include "io/stream/input_file.h"
#include "problem/problem.h"

namespace shardwright {

// Whether one of a problem's lists, such as problem.nodes.costs, begins in this start of a JSON
// text.
bool starts_contest_problem(std::string_view head);

// Reads a problem of the ASPLOS 2025 contest (IOPDDL) as a stream, sharing equal tables as they
// come.
Problem read_contest_problem(InputFile& file);

}  // namespace shardwright
