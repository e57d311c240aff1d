#pragma once

#include <string>
#include <string_view>

namespace shardwright {

// For bash, zsh or fish. Throws an InputError for another shell.
std::string completion_script(std::string_view shell);

}  // namespace shardwright
