#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace shardwright {

// Processes arbitrary bytes as far as the program would. It may throw an InputError, and nothing
// else.
using FuzzedReader = std::function<void(std::string_view bytes)>;
const std::map<std::string, FuzzedReader>& fuzzed_readers();

// Applies `patches` to a valid checkpoint, recomputes its checksum so that the damage goes
// unnoticed, and loads it.
void read_patched_checkpoint(std::string_view patches);

}  // namespace shardwright
