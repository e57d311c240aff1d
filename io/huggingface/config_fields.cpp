#include "io/huggingface/config_fields.h"

#include <fmt/format.h>

namespace shardwright {
namespace {

// Sizes are limited so that no product of two overflows.
constexpr std::int64_t kLargestSize = std::int64_t{1} << 30;

}  // namespace

ConfigFields::ConfigFields(const JsonField& document, std::string_view defaults)
    : merged_(parse_json(defaults)) {
  for (const auto& member : document.members()) {
    merged_.as_object()[member.first] = member.second.value();
  }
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
  if (!field || field->integer() == 0) return 0;
  if (field->integer() < 0) field->reject("a whole number of 0 or more");
  return size(key);
}

}  // namespace shardwright
