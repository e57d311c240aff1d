#include "io/settings/settings_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "base/printable.h"
#include "io/limits.h"
#include "io/stream/shared_file.h"

namespace shardwright {

void expect_only_keys(const JsonField& object, std::string_view noun,
                      std::span<const std::string_view> keys) {
  for (const auto& member : object.members()) {
    if (std::ranges::find(keys, member.first) != keys.end()) continue;
    throw InputError(fmt::format("{} is not a field of a {}; remove it, or use one of {}",
                                 member.second.path(), noun, fmt::join(keys, ", ")));
  }
}

void expect_format(const JsonField& document, std::string_view format) {
  if (const auto field = document.find("format"); field && field->text() != format) {
    field->reject(fmt::format("\"{}\" for this version of Shardwright", format));
  }
}

std::string read_label(const JsonField& field) {
  constexpr std::size_t kLongestName = 64;
  std::string name = field.text();
  if (name.empty() || name.size() > kLongestName || printable(name) != name) {
    field.reject(fmt::format("1 to {} printable characters", kLongestName));
  }
  return name;
}

std::string settings_name(const std::string& option, std::string_view noun) {
  return option.starts_with('{') ? fmt::format("--{}", noun) : option;
}

boost::json::value load_settings(const std::string& option, std::string_view noun,
                                 std::string_view names, const Communicator& ranks) {
  if (option.starts_with('{')) {
    return naming_file(settings_name(option, noun), [&] { return parse_json(option); });
  }
  if (std::error_code error; !ranks.any(std::filesystem::exists(option, error) || error)) {
    throw InputError(
        fmt::format("there is no {} preset '{}' and no such file; check the path, or use one of {}",
                    noun, option, names));
  }
  boost::json::value settings;
  read_on_every_rank(option, ranks,
                     [&](InputFile& file) { settings = parse_json(file, kMostSettingsBytes); });
  return settings;
}

}  // namespace shardwright
