#include "io/settings/stack_file.h"

#include <fmt/format.h>

#include <boost/algorithm/string/predicate.hpp>

#include "io/json/json_printer.h"
#include "io/settings/built_in_stacks.h"
#include "io/settings/settings_file.h"

namespace shardwright {
namespace {

std::vector<std::string_view> keys_of_stack() {
  std::vector<std::string_view> keys{"format", "base", "name", "error"};
  for (const StackNumber& number : stack_numbers()) keys.push_back(number.key);
  for (const StackSwitch& one : stack_switches()) keys.push_back(one.key);
  return keys;
}

double read_within(const JsonField& field, double least, double most) {
  if (!field.value().is_number() || field.number() < least || field.number() > most) {
    field.reject(fmt::format("a number from {:g} to {:g}", least, most));
  }
  return field.number();
}

StackError read_stack_error(const JsonField& object) {
  constexpr double kMostError = 1e9;
  return {object["runs"].positive_integer(), read_within(object["median"], 0, kMostError),
          read_within(object["ninetieth_percentile"], 0, kMostError)};
}

// A base's measured error does not hold once its numbers are changed.
Stack read_over(Stack stack, const JsonField& document) {
  stack.name = "custom";
  stack.error.reset();
  if (const auto name = document.find("name")) stack.name = read_label(*name);
  if (const auto error = document.find("error")) stack.error = read_stack_error(*error);
  for (const StackNumber& number : stack_numbers()) {
    const std::optional<JsonField> field = document.find(number.key);
    if (field) stack.*number.field = read_within(*field, number.least, number.most);
  }
  for (const StackSwitch& one : stack_switches()) {
    if (const auto field = document.find(one.key)) stack.*one.field = field->flag();
  }
  return stack;
}

const std::vector<Stack>& built_in_stacks() {
  static const std::vector<Stack> stacks = [] {
    const boost::json::value list = parse_json(built_in_stacks_json());
    std::vector<Stack> all =
        read_each(JsonField(list), [](const JsonField& one) { return read_over(Stack(), one); });
    all.emplace_back();
    return all;
  }();
  return stacks;
}

}  // namespace

std::optional<Stack> find_built_in_stack(std::string_view name) {
  for (const Stack& stack : built_in_stacks()) {
    if (boost::iequals(name, stack.name)) return stack;
  }
  return std::nullopt;
}

std::string built_in_stack_names() {
  std::string names;
  for (const Stack& stack : built_in_stacks()) names += (names.empty() ? "" : ", ") + stack.name;
  return names;
}

Stack read_stack(const JsonField& document) {
  expect_format(document, kStackFormat);
  expect_only_keys(document, "stack", keys_of_stack());
  const std::optional<JsonField> base = document.find("base");
  if (!base) return read_over(Stack(), document);
  const std::optional<Stack> built_in = find_built_in_stack(base->text());
  if (!built_in) base->reject("one of " + built_in_stack_names());
  return read_over(*built_in, document);
}

boost::json::object stack_object(const Stack& stack) {
  boost::json::object object{{"format", kStackFormat}, {"name", stack.name}};
  for (const StackNumber& number : stack_numbers()) object[number.key] = stack.*number.field;
  for (const StackSwitch& one : stack_switches()) object[one.key] = stack.*one.field;
  if (const std::optional<StackError>& error = stack.error) {
    object["error"] = {{"runs", error->run_count},
                       {"median", error->median},
                       {"ninetieth_percentile", error->ninetieth_percentile}};
  }
  return object;
}

bool names_stack_file(const std::string& option) {
  return !find_built_in_stack(option) && !option.starts_with('{');
}

Stack load_stack(const std::string& option, const Communicator& ranks) {
  if (const std::optional<Stack> built_in = find_built_in_stack(option)) return *built_in;
  const boost::json::value document = load_settings(option, "stack", built_in_stack_names(), ranks);
  return naming_file(settings_name(option, "stack"),
                     [&] { return read_stack(JsonField(document)); });
}

std::string stack_option(const Stack& stack) {
  return find_built_in_stack(stack.name) == stack ? stack.name : json_text(stack_object(stack));
}

}  // namespace shardwright
