#pragma once

#include <boost/json/value.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/stream/input_file.h"

// What the readers of JSON share: errors that say where, and typed access.
namespace shardwright {

bool is_utf8(std::string_view text);

// A whole number is an integer however it is written. A key may be repeated only with its value.
boost::json::value parse_json(InputFile& file, std::uint64_t most_bytes);
// Its strings may hold any bytes, as those of a command line do.
boost::json::value parse_json(std::string_view text);

// A value in a document that outlives it. A value of the wrong kind is an InputError with its path.
class JsonField {
 public:
  explicit JsonField(const boost::json::value& value, std::string path = "")
      : value_(&value), path_(std::move(path)) {}

  const boost::json::value& value() const { return *value_; }
  const std::string& path() const { return path_; }

  // A member that is null counts as absent.
  std::optional<JsonField> find(std::string_view key) const;
  JsonField operator[](std::string_view key) const;
  std::vector<std::pair<std::string, JsonField>> members() const;
  std::vector<JsonField> elements() const;

  std::string text() const;
  bool flag() const;
  double number() const;
  std::int64_t integer() const;
  std::int64_t positive_integer() const;
  std::vector<std::int64_t> integers() const;
  std::vector<std::string> texts() const;

  [[noreturn]] void reject(std::string_view expected) const;

 private:
  std::string path_of(std::string_view key) const;

  const boost::json::value* value_;
  std::string path_;
};

}  // namespace shardwright
