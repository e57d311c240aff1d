#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/manual.h"

namespace shardwright {

// The options of one command, and the files that stand among them. Wrong usage is an InputError.
class Arguments {
 public:
  // Takes the words after the command's name.
  Arguments(const CommandPage& command, const std::vector<std::string>& words);

  bool has(const std::string& option) const { return values_.contains(option); }
  void remove(const std::string& option) { values_.erase(option); }
  std::vector<std::string> names() const;
  // One value for each time that the option was given. That of a flag is empty.
  std::vector<std::string> list(const std::string& option) const;
  std::optional<std::string> text(const std::string& option) const;
  std::string required(const std::string& option) const;
  // The index of the given value among the option's choices.
  std::optional<std::size_t> choice(const std::string& option) const;

  const std::vector<std::string>& files(std::size_t least, std::size_t most) const;

 private:
  [[noreturn]] void reject(std::string_view cause) const;

  const CommandPage& command_;
  std::map<std::string, std::vector<std::string>> values_;
  std::vector<std::string> files_;
};

std::string help_text();
std::string help_text(const CommandPage& command);

}  // namespace shardwright
