#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Finds the words of a launch script's commands, without running anything.
namespace shardwright {

struct ShellWord {
  enum class Doubt : std::uint8_t {
    none,
    unexpanded,  // It has a variable that the script does not set, or a command's output.
    conditional  // It depends on an `if`, a `case` or a loop.
  };

  std::string text;
  std::int64_t line = 1;  // Where it is written, which may be in an assignment.
  Doubt doubt = Doubt::none;
};

using ShellWords = std::vector<ShellWord>;

struct ShellScript {
  std::vector<ShellWords> commands;
  ShellWords unused;  // The words of the variables that nothing reads.
};

// Knows comments, quotes, continued lines, variables, arrays and ${NAME:-default}. White space
// ends a word even within quotes, because scripts pass their arguments on as strings, to `eval` or
// `bash -c`. Throws an InputError that names a line.
ShellScript read_shell_script(std::string_view text);

}  // namespace shardwright
