#pragma once

#include "io/json/json.h"

namespace shardwright {

// A config.json, with its family's defaults for absent keys. As in transformers, a key that is
// null does not get its default: it switches something off.
class ConfigFields {
 public:
  // Sizes are limited so that no product of two overflows.
  static constexpr std::int64_t kLargestSize = std::int64_t{1} << 30;

  // `defaults` is a JSON object. Errors put `path` before a key.
  ConfigFields(const JsonField& document, std::string_view defaults, std::string path = "");

  // The keys of the object `key`, which may be absent, with defaults of their own.
  ConfigFields group(std::string_view key, std::string_view defaults) const;

  std::string path_of(std::string_view key) const { return path_of_member(path_, key); }

  std::optional<JsonField> find(std::string_view key) const {
    return JsonField(merged_, path_).find(key);
  }
  // A key of the object `group`, which may itself be absent.
  std::optional<JsonField> find_in(std::string_view group, std::string_view key) const;
  JsonField operator[](std::string_view key) const { return JsonField(merged_, path_)[key]; }
  // The name under which to read a key. Transformers accepts an alias for some, which wins if
  // present.
  std::string_view spelling(std::string_view key, std::string_view alias) const {
    return find(alias) ? alias : key;
  }

  bool flag(std::string_view key) const;  // False if it is absent.
  std::int64_t size(std::string_view key) const;
  std::optional<std::int64_t> find_size(std::string_view key) const;
  // Like size(), but it may be 0, and is 0 if absent.
  std::int64_t count(std::string_view key) const;

 private:
  boost::json::value merged_;
  std::string path_;
};

}  // namespace shardwright
