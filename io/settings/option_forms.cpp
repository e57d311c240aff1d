#include "io/settings/option_forms.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <boost/json/value_from.hpp>
#include <concepts>
#include <type_traits>
#include <utility>

#include "base/numbers.h"
#include "io/json/json_printer.h"
#include "io/settings/options_reader.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

namespace json = boost::json;

using NamedSizes = std::map<std::string, std::int64_t>;

template <class Type>
concept Enumeration = std::is_enum_v<Type>;

std::vector<std::string> choice_words(const std::string& choices) {
  std::vector<std::string> words;
  if (!choices.empty()) boost::split(words, choices, boost::is_space());
  return words;
}

// Such as "never, auto or always".
std::string choices_text(const std::vector<std::string>& words) {
  return fmt::format("{} or {}", fmt::join(words.begin(), words.end() - 1, ", "), words.back());
}

bool is_in_range(const OptionRow& row, const json::value& value) {
  return row.range.holds == nullptr || !value.is_number() ||
         row.range.holds(value.to_number<double>());
}

[[noreturn]] void reject_range(const OptionRow& row, std::string_view member = "") {
  throw InputError(fmt::format("--{}{}{} must be {}", row.name, member.empty() ? "" : " ", member,
                               row.range.text));
}

// Parses the text that follows an option on a command line into a field of any type.
struct TextParser {
  const OptionRow& row;
  const std::string& text;

  void parse(bool& field) const { field = true; }
  void parse(std::string& field) const { field = text; }
  void parse(std::filesystem::path& field) const { field = text; }
  void parse(std::vector<std::string>& field) const { field.push_back(text); }

  template <class Value>
  void parse(std::optional<Value>& field) const {
    parse(field.emplace());
  }

  template <Enumeration Value>
  void parse(Value& field) const {
    field = static_cast<Value>(index_of_choice(row.name, row.choices, text));
  }

  template <std::integral Value>
  void parse(Value& field) const {
    const std::vector<std::string> words = choice_words(row.choices);
    std::int64_t number = std::ranges::find(words, text) - words.begin();
    if (number == std::ssize(words)) {
      number = row.parse_quantity ? row.parse_quantity(text) : whole_number_for(row.name, text);
      // A number that stands for a word, as 0 does for auto, cannot be typed.
      const bool is_reserved = number >= 0 && number < std::ssize(words);
      if (is_reserved || !std::in_range<Value>(number)) reject_range(row);
    }
    field = static_cast<Value>(number);
  }

  void parse(double& field) const {
    const std::optional<double> number = parse_real_number(text);
    if (!number) {
      throw InputError(fmt::format("--{} needs a number within range, not '{}'", row.name, text));
    }
    field = *number;
  }

  void parse(NamedSizes& field) const {
    std::vector<std::string> bindings;
    for (const std::string& binding : boost::split(bindings, text, boost::is_any_of(","))) {
      const std::size_t equals = binding.rfind('=');
      if (equals == std::string::npos) {
        throw InputError(
            fmt::format("--{} needs NAME=SIZE, such as batch=64, not '{}'", row.name, binding));
      }
      const std::string name = binding.substr(0, equals);
      if (!field.emplace(name, whole_number_for(row.name, binding.substr(equals + 1))).second) {
        throw InputError(fmt::format("--{} {} is given twice; give it once", row.name, name));
      }
    }
  }

  void parse(MindSporeOptions& field) const {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos) {
      throw InputError(fmt::format("--{} needs NAME=VALUE, such as costmodel_beta=50, not '{}'",
                                   row.name, text));
    }
    field.set_text(boost::trim_copy(text.substr(0, equals)),
                   boost::trim_copy(text.substr(equals + 1)));
  }
};

// Gives the JSON of a field of any type, or null if the field is unset.
struct FieldWriter {
  const OptionRow& row;

  json::value write(bool field) const { return field ? json::value(true) : json::value(); }
  json::value write(const std::filesystem::path& field) const { return write(field.string()); }

  json::value write(const std::vector<std::string>& field) const {
    return field.empty() ? json::value() : json::value_from(field);
  }

  json::value write(const MindSporeOptions& field) const {
    if (field.given().empty()) return nullptr;
    json::object object;
    for (const auto& given : field.given()) {
      std::visit([&](auto value) { object[given.first] = value; }, given.second);
    }
    return object;
  }

  // Unless it is optional, an enumeration counts as unset while it has its first value.
  template <class Value>
  json::value write(const Value& field) const {
    if constexpr (Enumeration<Value>) {
      return field == Value() ? json::value() : write(std::optional(field));
    } else {
      return json::value_from(field);
    }
  }

  template <class Value>
  json::value write(const std::optional<Value>& field) const {
    if (!field) return nullptr;
    if constexpr (Enumeration<Value>) {
      return write(choice_words(row.choices).at(static_cast<std::size_t>(*field)));
    } else {
      return write(*field);
    }
  }
};

// Reads what FieldWriter wrote.
struct FieldReader {
  const OptionRow& row;
  const JsonField& stored;

  void read(bool& field) const { field = stored.flag(); }
  void read(double& field) const { field = stored.number(); }
  void read(std::string& field) const { field = stored.text(); }
  void read(std::filesystem::path& field) const { field = stored.text(); }
  void read(std::vector<std::string>& field) const { field = stored.texts(); }
  void read(MindSporeOptions& field) const { field = read_options(stored); }

  void read(NamedSizes& field) const {
    for (const auto& [name, size] : stored.members()) field[name] = size.count();
  }

  template <class Value>
  void read(std::optional<Value>& field) const {
    read(field.emplace());
  }

  template <Enumeration Value>
  void read(Value& field) const {
    const std::vector<std::string> words = choice_words(row.choices);
    const auto word = std::ranges::find(words, stored.text());
    if (word == words.end()) stored.reject(choices_text(words));
    field = static_cast<Value>(word - words.begin());
  }

  template <std::integral Value>
  void read(Value& field) const {
    field = static_cast<Value>(stored.integer());
  }
};

json::value value_of_row(const OptionRow& row) {
  return std::visit([&](const auto* field) { return FieldWriter{row}.write(*field); }, row.field);
}

// The uses of the option that would set its field to its present value.
std::vector<std::string> texts_of_row(const OptionRow& row) {
  const json::value value = value_of_row(row);
  std::vector<std::string> texts;
  if (value.is_null() || row.key.empty()) return texts;
  const auto add = [&](std::string_view text) {
    texts.push_back(fmt::format("--{} {}", row.name, text));
  };
  const std::vector<std::string> words = choice_words(row.choices);
  if (value.is_bool()) {
    texts.push_back(fmt::format("--{}", row.name));
  } else if (value.is_array()) {
    for (const std::string& element : JsonField(value).texts()) add("'" + element + "'");
  } else if (value.is_object()) {
    for (const auto& [name, member] : JsonField(value).members()) {
      add(name + "=" + json_text(member.value()));
    }
  } else if (value.is_int64() && static_cast<std::size_t>(value.get_int64()) < words.size()) {
    add(words[value.get_int64()]);
  } else {
    add(value.is_string() ? JsonField(value).text() : json_text(value));
  }
  return texts;
}

}  // namespace

void parse_option(const OptionRow& row, const std::string& text) {
  std::visit([&](auto* field) { TextParser{row, text}.parse(*field); }, row.field);
}

bool is_repeatable(const OptionRow& row) {
  return std::holds_alternative<std::vector<std::string>*>(row.field) ||
         std::holds_alternative<NamedSizes*>(row.field) ||
         std::holds_alternative<MindSporeOptions*>(row.field);
}

void expect_in_range(const OptionRows& rows) {
  for (const OptionRow& row : rows) {
    const json::value value = value_of_row(row);
    if (!is_in_range(row, value)) reject_range(row);
    if (!value.is_object()) continue;
    for (const json::key_value_pair& member : value.get_object()) {
      if (!is_in_range(row, member.value())) reject_range(row, member.key());
    }
  }
}

json::object options_object(const OptionRows& rows) {
  json::object object;
  for (const OptionRow& row : rows) {
    json::value value = value_of_row(row);
    if (!row.key.empty() && !value.is_null()) object[row.key] = std::move(value);
  }
  return object;
}

void read_options_object(const JsonField& object, const OptionRows& rows) {
  for (const OptionRow& row : rows) {
    const std::optional<JsonField> stored = row.key.empty() ? std::nullopt : object.find(row.key);
    if (!stored) continue;
    if (!is_in_range(row, stored->value())) stored->reject(row.range.text);
    std::visit([&](auto* field) { FieldReader{row, *stored}.read(*field); }, row.field);
  }
}

std::vector<std::string> option_texts(const OptionRows& rows) {
  std::vector<std::string> texts;
  for (const OptionRow& row : rows) {
    for (std::string& text : texts_of_row(row)) texts.push_back(std::move(text));
  }
  return texts;
}

std::string option_names(const OptionRows& rows) {
  std::vector<std::string> names;
  for (const OptionRow& row : rows) {
    if (!texts_of_row(row).empty()) names.push_back(fmt::format("--{}", row.name));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::size_t index_of_choice(std::string_view option, const std::string& choices,
                            const std::string& text) {
  const std::vector<std::string> words = choice_words(choices);
  const std::size_t index = std::ranges::find(words, text) - words.begin();
  if (index < words.size()) return index;
  throw InputError(fmt::format("--{} must be {}, not '{}'", option, choices_text(words), text));
}

std::int64_t whole_number_for(std::string_view option, std::string_view text) {
  if (const std::optional<std::int64_t> number = parse_whole_number(text)) return *number;
  throw InputError(fmt::format("--{} needs a whole number within range, not '{}'", option, text));
}

}  // namespace shardwright
