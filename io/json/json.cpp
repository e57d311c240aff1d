#include "io/json/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/serializer.hpp>
#include <functional>

namespace shardwright {

namespace json = boost::json;

namespace {

// The path of `wanted`, if it is `value` or lies in it.
std::optional<std::string> find_path(const json::value& value, const std::string& path,
                                     const json::value* wanted) {
  if (&value == wanted) return path;
  if (const json::object* object = value.if_object()) {
    for (const json::key_value_pair& member : *object) {
      auto found = find_path(member.value(), path_of_member(path, member.key()), wanted);
      if (found) return found;
    }
  } else if (const json::array* array = value.if_array()) {
    for (std::size_t i = 0; i < array->size(); ++i) {
      if (auto found = find_path((*array)[i], fmt::format("{}[{}]", path, i), wanted)) return found;
    }
  }
  return std::nullopt;
}

}  // namespace

bool is_utf8(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return true;
  boost::system::error_code error;
  json::parse(json::serialize(json::string_view(text)), error);
  return !error;
}

std::string path_of_member(std::string_view object, std::string_view key) {
  return fmt::format("{}{}{}", object, object.empty() ? "" : ".", key);
}

void JsonField::reject(std::string_view expected) const {
  std::array<char, 40> quote{};
  json::serializer serializer;
  serializer.reset(value_);
  std::string found(serializer.read(quote.data(), quote.size()));
  if (!serializer.done()) found = value_->is_object() ? "an object" : "something else";
  throw InputError(fmt::format("{} must be {}, but is {}", path().empty() ? "the document" : path(),
                               expected, found));
}

std::string JsonField::path() const {
  return find_path(*root_->value, root_->path, value_).value();
}

JsonField JsonField::inner(const json::value& value) const {
  JsonField field = *this;
  field.value_ = &value;
  return field;
}

std::optional<JsonField> JsonField::find(std::string_view key) const {
  if (!value_->is_object()) reject("an object");
  const json::value* member = value_->get_object().if_contains(key);
  if (member == nullptr || member->is_null()) return std::nullopt;
  return inner(*member);
}

JsonField JsonField::operator[](std::string_view key) const {
  if (std::optional<JsonField> member = find(key)) return *member;
  throw InputError(fmt::format("{} is missing; add it", path_of_member(path(), key)));
}

std::vector<std::pair<std::string, JsonField>> JsonField::members() const {
  if (!value_->is_object()) reject("an object");
  std::vector<std::pair<std::string, JsonField>> result;
  result.reserve(value_->get_object().size());
  for (const json::key_value_pair& member : value_->get_object()) {
    result.emplace_back(member.key(), inner(member.value()));
  }
  return result;
}

const json::array& JsonField::array() const {
  if (!value_->is_array()) reject("a list");
  return value_->get_array();
}

std::vector<JsonField> JsonField::elements() const {
  return read_each(*this, [](const JsonField& element) { return element; });
}

std::string JsonField::text() const {
  if (!value_->is_string()) reject("a string");
  return std::string(value_->get_string());
}

bool JsonField::flag() const {
  if (!value_->is_bool()) reject("true or false");
  return value_->get_bool();
}

double JsonField::number() const {
  if (!value_->is_number()) reject("a number");
  return value_->to_number<double>();
}

std::int64_t JsonField::integer() const {
  boost::system::error_code error;
  const auto result = value_->to_number<std::int64_t>(error);
  if (error) reject("a whole number");
  return result;
}

std::int64_t JsonField::positive_integer() const {
  if (integer() <= 0) reject("a whole number of 1 or more");
  return integer();
}

std::int64_t JsonField::count() const {
  if (integer() < 0) reject("a whole number of 0 or more");
  return integer();
}

std::vector<std::int64_t> JsonField::integers() const {
  return read_each(*this, std::mem_fn(&JsonField::integer));
}

std::vector<std::string> JsonField::texts() const {
  return read_each(*this, std::mem_fn(&JsonField::text));
}

}  // namespace shardwright
