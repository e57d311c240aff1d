#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Parsers for numbers in a user's text. They return nothing unless the whole text is one number.
namespace shardwright {

// Exact for every 64-bit integer, also when it is written as "4096.0" or "1e18".
std::optional<std::int64_t> parse_whole_number(std::string_view text);

// Rounds to the nearest double.
std::optional<double> parse_real_number(std::string_view text);

}  // namespace shardwright
