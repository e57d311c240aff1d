#pragma once

#include <span>
#include <string>
#include <string_view>

#include "io/json/json.h"

// What cluster files and stack files share.
namespace shardwright {

// `noun` is "cluster" or "stack", here and below.
void expect_only_keys(const JsonField& object, std::string_view noun,
                      std::span<const std::string_view> keys);
void expect_format(const JsonField& document, std::string_view format);
// A short, printable name.
std::string read_label(const JsonField& field);

// Collective. Parses the file that an option names, or the option itself if it starts with '{'.
// `names` lists the other values that the option can have.
boost::json::value load_settings(const std::string& option, std::string_view noun,
                                 std::string_view names, const Communicator& ranks);
// What a message calls the settings that an option gives.
std::string settings_name(const std::string& option, std::string_view noun);

}  // namespace shardwright
