#pragma once

#include "io/input.h"
#include "partition/mpi/ram.h"

namespace shardwright {

// Like read_input, but refuses a model that would not fit in RAM before it has taken much.
Input read_input_within(const Ram& ram, InputFile& file,
                        const std::map<std::string, std::int64_t>& dimensions);

}  // namespace shardwright
