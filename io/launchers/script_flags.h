#pragma once

#include <map>
#include <optional>

#include "base/warn.h"
#include "io/launchers/shell_script.h"

namespace shardwright {

// The flags of a launch script, as Python's argparse takes them: the last of a name counts. Asking
// for a flag throws an InputError that names its line, if the script leaves it in doubt.
class ScriptFlags {
 public:
  ScriptFlags(std::string_view script, Warn warn);

  bool has(std::string_view name) const { return find(name) != nullptr; }
  // Whether the flag is there with a value, and nothing about it is in doubt.
  bool is_certain(std::string_view name) const;
  // Whether it may be there. This never throws.
  bool mentions(std::string_view name) const { return flags_.contains(name); }
  std::optional<std::string> text(std::string_view name) const;
  std::optional<std::int64_t> count(std::string_view name, std::int64_t least = 1) const;

  // Such as "line 7: --seq-length".
  std::string place_of(std::string_view name) const;
  // Warns of the variables that are not set and may stand for flags. `is_switch` knows flags that
  // take no value.
  void warn_of_unset_variables(const std::function<bool(std::string_view)>& is_switch) const;

 private:
  struct Flag {
    ShellWord name;
    ShellWords values = {};
  };

  // Takes a word as a new flag, or as a value of the open one. Returns the flag that is open then.
  Flag* add(const ShellWord& word, Flag* open);
  const Flag* find(std::string_view name) const;

  // By their names without the dashes in front, in lower case, and with "-" for "_".
  std::map<std::string, std::vector<Flag>, std::less<>> flags_;
  Warn warn_;
};

}  // namespace shardwright
