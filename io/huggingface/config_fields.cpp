#include "io/huggingface/config_fields.h"

#include <fmt/format.h>

namespace shardwright {

ConfigFields::ConfigFields(const JsonField& document, std::string_view defaults, std::string path)
    : merged_(parse_json(defaults)), path_(std::move(path)) {
  for (const auto& member : document.members()) {
    merged_.as_object()[member.first] = member.second.value();
  }
}

ConfigFields ConfigFields::group(std::string_view key, std::string_view defaults) const {
  const boost::json::value empty = boost::json::object();
  return {find(key).value_or(JsonField(empty)), defaults, path_of(key)};
}

std::optional<JsonField> ConfigFields::find_in(std::string_view group, std::string_view key) const {
  const std::optional<JsonField> object = find(group);
  return object ? object->find(key) : std::nullopt;
}

bool ConfigFields::flag(std::string_view key) const {
  const std::optional<JsonField> field = find(key);
  return field && field->flag();
}

std::int64_t ConfigFields::size(std::string_view key) const {
  const JsonField field = (*this)[key];
  if (field.positive_integer() > kLargestSize) {
    field.reject(fmt::format("at most {}", kLargestSize));
  }
  return field.integer();
}

std::optional<std::int64_t> ConfigFields::find_size(std::string_view key) const {
  return find(key) ? std::optional(size(key)) : std::nullopt;
}

std::int64_t ConfigFields::count(std::string_view key) const {
  const std::optional<JsonField> field = find(key);
  return field && field->count() > 0 ? size(key) : 0;
}

}  // namespace shardwright
