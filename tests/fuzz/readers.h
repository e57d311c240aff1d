#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace shardwright {

// Each takes any bytes as far as the program would. It may throw an InputError, and nothing else.
using FuzzedReader = std::function<void(std::string_view bytes)>;
const std::map<std::string, FuzzedReader>& fuzzed_readers();

// Loads a sound checkpoint with the bytes as patches to it, and a new seal that hides them.
void read_patched_checkpoint(std::string_view patches);

}  // namespace shardwright
