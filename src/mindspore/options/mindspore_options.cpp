#include <fmt/format.h>

#include <boost/algorithm/string/predicate.hpp>
#include <cmath>

#include "base/numbers.h"
#include "mindspore/options/option_table.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

using Value = MindSporeOptions::Value;

[[noreturn]] void reject(const Option& option, std::string_view given) {
  throw InputError(
      fmt::format("{} must be {}, not '{}'", option.name, option.range.text, given.substr(0, 100)));
}

// Converts a value to the option's type. Returns nothing if that would change the value, or if it
// is out of range.
std::optional<Value> admit(const Option& option, const Value& value) {
  const double number = std::visit([](auto x) { return static_cast<double>(x); }, value);
  if (std::holds_alternative<bool>(option.mindspore_default)) {
    return number == 0 || number == 1 ? std::optional<Value>(number == 1) : std::nullopt;
  }
  if (std::holds_alternative<bool>(value) || !std::isfinite(number) ||
      (option.range.holds != nullptr && !option.range.holds(number))) {
    return std::nullopt;
  }
  if (std::holds_alternative<double>(option.mindspore_default)) return number;
  if (number != std::floor(number) || std::abs(number) > 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(number);
}

std::optional<Value> parse(std::string_view text) {
  if (boost::iequals(text, "true")) return true;
  if (boost::iequals(text, "false")) return false;
  return parse_real_number(text);
}

}  // namespace

void MindSporeOptions::set(std::string_view name, Value value) {
  const Option& option = option_named(name);
  const std::optional<Value> admitted = admit(option, value);
  if (!admitted) reject(option, to_string(value));
  given_[std::string(name)] = *admitted;
}

void MindSporeOptions::set_text(std::string_view name, std::string_view text) {
  const std::optional<Value> value = parse(text);
  if (!value) reject(option_named(name), text);
  set(name, *value);
}

Value MindSporeOptions::get(std::string_view name, CostModel model) const {
  const auto entry = given_.find(name);
  return entry != given_.end() ? entry->second : option_named(name).default_under(model);
}

void MindSporeOptions::reset(std::string_view name) {
  given_.erase(std::string(option_named(name).name));
}

OptionValues values_of(const MindSporeOptions& options, CostModel model) {
  OptionValues values;
  for (const Option& option : option_table()) {
    std::visit(
        [&]<class Type>(Type OptionValues::*member) {
          values.*member = std::get<Type>(options.get(option.name, model));
        },
        option.member);
  }
  return values;
}

MindSporeOptions changed_options(const MindSporeOptions& options, CostModel model) {
  MindSporeOptions changed;
  for (const auto& [name, value] : options.given()) {
    if (value != option_named(name).default_under(model)) changed.set(name, value);
  }
  return changed;
}

std::string to_string(const Value& value) {
  return std::visit([](auto x) { return fmt::format("{}", x); }, value);
}

}  // namespace shardwright
