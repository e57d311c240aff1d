#include "io/launchers/script_flags.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>

#include "base/numbers.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

constexpr std::int64_t kMostFlagValue = std::int64_t{1} << 30;

// Word processors turn two hyphens into a dash. Such a flag is kept, to be refused when it matters.
bool starts_flag(std::string_view word) {
  return word.starts_with("--") || word.starts_with("–") || word.starts_with("—");
}

std::string key_of_flag(std::string_view word) {
  const auto is_of_name = boost::is_alnum() || boost::is_any_of("-_");
  const auto* const first = std::ranges::find_if(word, boost::is_alnum());
  std::string key(first, std::find_if_not(first, word.end(), is_of_name));
  std::ranges::replace(key, '_', '-');
  return boost::to_lower_copy(key);
}

bool only_prints(const ShellWords& command) {
  return command.front().text == "echo" || command.front().text == "printf";
}

void expect_no_doubt(const ShellWord& word, std::string_view flag) {
  if (word.doubt == ShellWord::Doubt::unexpanded) {
    throw InputError(fmt::format(
        "line {}: --{} depends on {}, which cannot be worked out from the file; write its value "
        "there",
        word.line, flag, word.text));
  }
  if (word.doubt == ShellWord::Doubt::conditional) {
    throw InputError(
        fmt::format("line {}: --{} depends on a condition; keep only the branch that you run",
                    word.line, flag));
  }
}

}  // namespace

ScriptFlags::ScriptFlags(std::string_view script, Warn warn) : warn_(std::move(warn)) {
  const ShellScript words = read_shell_script(script);
  Flag* open = nullptr;
  for (const ShellWords& command : words.commands) {
    // A plain list may have a value alone on the line after its flag.
    if (command.size() > 1 || (open != nullptr && !open->values.empty())) open = nullptr;
    if (only_prints(command)) continue;
    for (const ShellWord& word : command) open = add(word, open);
  }
  // Some files only define the arguments, for another script to use.
  if (!flags_.empty()) return;
  for (const ShellWord& word : words.unused) open = add(word, open);
}

ScriptFlags::Flag* ScriptFlags::add(const ShellWord& word, Flag* open) {
  if (!starts_flag(word.text)) {
    if (open != nullptr) open->values.push_back(word);
    return open;
  }
  const std::size_t equals = word.text.find('=');
  Flag& flag = flags_[key_of_flag(word.text)].emplace_back(Flag{word});
  if (equals != std::string::npos) {
    flag.name.text.resize(equals);
    flag.values.push_back({word.text.substr(equals + 1), word.line, word.doubt});
  }
  return &flag;
}

const ScriptFlags::Flag* ScriptFlags::find(std::string_view name) const {
  const auto found = flags_.find(name);
  if (found == flags_.end()) return nullptr;
  const Flag& flag = found->second.back();
  if (flag.name.text != fmt::format("--{}", name) &&
      flag.name.text != "--" + boost::replace_all_copy(std::string(name), "-", "_")) {
    throw InputError(fmt::format("line {}: '{}' is not a flag; write --{}", flag.name.line,
                                 flag.name.text, name));
  }
  if (flag.name.doubt == ShellWord::Doubt::conditional) expect_no_doubt(flag.name, name);
  return &flag;
}

bool ScriptFlags::is_certain(std::string_view name) const {
  const auto found = flags_.find(name);
  if (found == flags_.end()) return false;
  const Flag& flag = found->second.back();
  return flag.name.doubt == ShellWord::Doubt::none && !flag.values.empty() &&
         flag.values.front().doubt == ShellWord::Doubt::none;
}

std::optional<std::string> ScriptFlags::text(std::string_view name) const {
  const Flag* flag = find(name);
  if (flag == nullptr) return std::nullopt;
  if (flag->values.empty()) throw InputError(place_of(name) + " has no value; give it one");
  const ShellWord& value = flag->values.front();
  expect_no_doubt(value, name);
  for (const Flag& other : flags_.find(name)->second) {
    if (other.values.empty() || other.values.front().text == value.text) continue;
    warn_(fmt::format("{} is also given on line {}; the last value, {}, counts", place_of(name),
                      other.name.line, value.text));
    break;
  }
  // A string of arguments may have quotes of its own.
  return boost::trim_copy_if(value.text, boost::is_any_of("\"'"));
}

std::optional<std::int64_t> ScriptFlags::count(std::string_view name, std::int64_t least) const {
  const std::optional<std::string> value = text(name);
  if (!value) return std::nullopt;
  const std::optional<std::int64_t> number = parse_whole_number(*value);
  if (number >= least && number <= kMostFlagValue && boost::all(*value, boost::is_digit())) {
    return number;
  }
  throw InputError(fmt::format("{} must be a whole number from {} to {}, not '{}'", place_of(name),
                               least, kMostFlagValue, *value));
}

std::string ScriptFlags::place_of(std::string_view name) const {
  return fmt::format("line {}: --{}", flags_.find(name)->second.back().name.line, name);
}

void ScriptFlags::warn_of_unset_variables(
    const std::function<bool(std::string_view)>& is_switch) const {
  for (const auto& [name, flags] : flags_) {
    const ShellWords& values = flags.back().values;
    for (std::size_t i = is_switch(name) ? 0 : 1; i < values.size(); ++i) {
      const ShellWord& word = values[i];
      if (word.text.starts_with('>') || word.text.starts_with("2>") || word.text == "|") break;
      if (word.doubt != ShellWord::Doubt::unexpanded || !word.text.starts_with('$') ||
          word.text.find('/') != std::string::npos) {
        continue;
      }
      warn_(fmt::format("line {}: the file does not set {}, so any flags in it are left out",
                        word.line, word.text));
    }
  }
}

}  // namespace shardwright
