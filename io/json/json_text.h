#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/json/serialize.hpp>
#include <boost/json/string_view.hpp>
#include <variant>
#include <vector>

#include "mindspore/layout/grid_layout.h"

// JSON put together as text, since a plan can be too large for a document in memory and is meant
// for grep and diff too. Boost.JSON quotes the strings.
namespace shardwright {

class JsonObject {
 public:
  JsonObject& add(std::string_view key, const auto& value);
  JsonObject& add_all(const JsonObject& other) {
    members_ += (members_.empty() || other.members_.empty() ? "" : ", ") + other.members_;
    return *this;
  }
  std::string text() const { return fmt::format("{{{}}}", members_); }

 private:
  std::string members_;
};

inline std::string to_json(std::string_view text) {
  return boost::json::serialize(boost::json::string_view(text));
}
inline std::string to_json(const JsonObject& object) { return object.text(); }

template <class Number>
requires std::is_arithmetic_v<Number> std::string to_json(Number number) {
  return fmt::format("{}", number);
}

template <class... Numbers>
std::string to_json(const std::variant<Numbers...>& any) {
  return std::visit([](auto number) { return to_json(number); }, any);
}

inline std::string to_json(const Extents& numbers) {
  return fmt::format("[{}]", fmt::join(numbers, ", "));
}

template <class Element>
std::string to_json(const std::vector<Element>& elements) {
  std::string text;
  for (const Element& element : elements) {
    if (!text.empty()) text += ", ";
    text += to_json(element);
  }
  return fmt::format("[{}]", text);
}

JsonObject& JsonObject::add(std::string_view key, const auto& value) {
  members_ += fmt::format("{}{}: {}", members_.empty() ? "" : ", ", to_json(key), to_json(value));
  return *this;
}

}  // namespace shardwright
