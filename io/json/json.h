#pragma once

#include <boost/json/value.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "io/stream/input_file.h"

// What the readers of JSON share: errors that say where, and typed access.
namespace shardwright {

bool is_utf8(std::string_view text);

enum class JsonDialect : std::uint8_t { strict, python };  // Python's also has a bare Infinity.

// A whole number becomes an integer however it is written. A key may be repeated only with the
// same value.
boost::json::value parse_json(InputFile& file, std::uint64_t most_bytes,
                              JsonDialect dialect = JsonDialect::strict);
// Here strings may hold any bytes, since the text may come from a command line.
boost::json::value parse_json(std::string_view text, const boost::json::storage_ptr& storage = {});

// Such as "options.mesh". The outermost object has an empty path.
std::string path_of_member(std::string_view object, std::string_view key);

// A value in a document, with its path there. The document must outlive it. Reading a value as the
// wrong kind throws an InputError that names the path.
class JsonField {
 public:
  explicit JsonField(const boost::json::value& value, std::string path = "")
      : value_(&value), root_(std::make_shared<const Root>(Root{&value, std::move(path)})) {}

  const boost::json::value& value() const { return *value_; }
  // It searches the document, so it is not for each entry of a list.
  std::string path() const;

  // A member that is null counts as absent.
  std::optional<JsonField> find(std::string_view key) const;
  JsonField operator[](std::string_view key) const;
  std::vector<std::pair<std::string, JsonField>> members() const;
  std::vector<JsonField> elements() const;
  // Returns `read(element)` for each element of a list.
  friend auto read_each(const JsonField& list, const auto& read) {
    const boost::json::array& values = list.array();
    std::vector<std::invoke_result_t<decltype(read), const JsonField&>> result;
    result.reserve(values.size());
    JsonField element = list;
    for (const boost::json::value& value : values) {
      element.value_ = &value;
      result.push_back(read(std::as_const(element)));
    }
    return result;
  }

  std::string text() const;
  bool flag() const;
  double number() const;
  std::int64_t integer() const;
  std::int64_t positive_integer() const;
  std::int64_t count() const;  // A whole number of 0 or more.
  std::vector<std::int64_t> integers() const;
  std::vector<std::string> texts() const;

  [[noreturn]] void reject(std::string_view expected) const;

 private:
  // The value that this one was reached from, and its path.
  struct Root {
    const boost::json::value* value = nullptr;
    std::string path;
  };

  JsonField inner(const boost::json::value& value) const;
  const boost::json::array& array() const;

  const boost::json::value* value_;
  std::shared_ptr<const Root> root_;
};

}  // namespace shardwright
