#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Every command with its options. Parsing, --help and shell completion all follow from it.
namespace shardwright {

struct Flag {
  std::string name;
  std::string value;  // What --help calls it. Empty if the option takes none.
  std::string help;
  std::string choices = {};  // For completion, with blanks between them.
  bool is_repeatable = false;

  bool takes_path() const { return value == "FILE" || value == "FOLDER" || name == "cluster"; }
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
// Throws an InputError.
const CommandPage& command_page(std::string_view name);

}  // namespace shardwright
