#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Numbers as people write them. All of the text must be the number.
namespace shardwright {

// To the last digit, also as "4096.0" or "1e18".
std::optional<std::int64_t> parse_whole_number(std::string_view text);

// The nearest that a double can hold.
std::optional<double> parse_real_number(std::string_view text);

}  // namespace shardwright
