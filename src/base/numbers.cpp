#include "base/numbers.h"

#include <charconv>
#include <cmath>
#include <limits>

namespace shardwright {
namespace {

template <class Number>
std::optional<Number> parse_all(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace

std::optional<std::int64_t> parse_whole_number(std::string_view text) {
  static_assert(std::numeric_limits<long double>::digits >= 63, "so that every int64 is exact");
  const std::optional<long double> number = parse_all<long double>(text);
  if (!number || *number != std::floor(*number) || *number < -0x1p63L || *number >= 0x1p63L)
    return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

std::optional<double> parse_real_number(std::string_view text) { return parse_all<double>(text); }

}  // namespace shardwright
