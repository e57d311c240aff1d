#pragma once

#include <string_view>

namespace shardwright {

// The files of stacks/ as one JSON list. The build compiles them into the program.
std::string_view built_in_stacks_json();

}  // namespace shardwright
