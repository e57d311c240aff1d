#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Every command with its options. Parsing, --help and shell completion all follow from these pages.
namespace shardwright {

struct Flag {
  std::string name;
  std::string value;  // The value's name in --help. Empty if the option takes none.
  std::string help;
  std::string choices = {};  // Words for completion, separated by blanks.
  bool is_repeatable = false;

  bool takes_path() const { return value.ends_with("FILE") || value == "FOLDER"; }
};

struct CommandPage {
  std::string_view name;
  std::string_view operands;
  std::string_view purpose;  // One line.
  std::string_view details;
  std::string_view examples;
  std::vector<Flag> flags;
};

std::span<const CommandPage> command_pages();
// Throws an InputError if there is no such command.
const CommandPage& command_page(std::string_view name);

}  // namespace shardwright
