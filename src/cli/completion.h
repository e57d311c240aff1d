#pragma once

#include <string>
#include <string_view>

namespace shardwright {

// Throws an InputError unless the shell is bash, zsh or fish.
std::string completion_script(std::string_view shell);

}  // namespace shardwright
