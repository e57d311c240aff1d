#pragma once

#include "io/stream/input_file.h"
#include "problem/problem.h"

namespace shardwright {

// Whether the key "problem" comes within this start of a JSON text.
bool starts_contest_problem(std::string_view head);

// Reads a problem of the ASPLOS 2025 contest (IOPDDL) as a stream, sharing equal tables as they
// come.
Problem read_contest_problem(InputFile& file);

}  // namespace shardwright
