#include "io/json/json_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <cmath>
#include <string_view>

namespace shardwright {
namespace {

void print_string(std::string_view string, std::string& text) {
  const auto needs_escape = [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; };
  if (std::ranges::any_of(string, needs_escape)) {
    text += boost::json::serialize(boost::json::string_view(string));
  } else {
    text += '"';
    text += string;
    text += '"';
  }
}

// JSON has no infinity, but a number past the largest double is read as one.
std::string real_text(double real) {
  if (!std::isinf(real)) return fmt::to_string(real);
  return real > 0 ? "1e999" : "-1e999";
}

void print_object(const boost::json::object& object, std::string& text) {
  text += '{';
  for (const boost::json::key_value_pair& member : object) {
    if (&member != object.begin()) text += ", ";
    print_string(member.key(), text);
    text += ": ";
    append_json_text(member.value(), text);
  }
  text += '}';
}

void print_array(const boost::json::array& array, std::string& text) {
  text += '[';
  for (const boost::json::value& element : array) {
    if (&element != array.begin()) text += ", ";
    append_json_text(element, text);
  }
  text += ']';
}

}  // namespace

void append_json_text(const boost::json::value& value, std::string& text) {
  using Kind = boost::json::kind;
  switch (value.kind()) {
    case Kind::object:
      return print_object(value.get_object(), text);
    case Kind::array:
      return print_array(value.get_array(), text);
    case Kind::string:
      return print_string(value.get_string(), text);
    case Kind::int64:
      text += std::to_string(value.get_int64());
      return;
    case Kind::uint64:
      text += std::to_string(value.get_uint64());
      return;
    case Kind::double_:
      text += real_text(value.get_double());
      return;
    case Kind::bool_:
      text += value.get_bool() ? "true" : "false";
      return;
    case Kind::null:
      text += "null";
  }
}

std::string json_text(const boost::json::value& value) {
  std::string text;
  append_json_text(value, text);
  return text;
}

}  // namespace shardwright
