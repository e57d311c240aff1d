#include "io/table/cells.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <cmath>
#include <regex>

#include "base/numbers.h"

namespace shardwright {
namespace {

constexpr std::size_t kLongestNumber = 40;

// If the number starts with groups of three digits, as "1,234.5" does: what separates them.
std::optional<char> group_separator_of(const std::string& text) {
  static const std::regex kGrouped(R"([1-9]\d{0,2}([.,' _])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?)");
  std::smatch parts;
  if (text.size() > kLongestNumber || !std::regex_match(text, parts, kGrouped)) return std::nullopt;
  return *parts[1].first;
}

// Such as "1,234" and "1.234".
bool has_two_readings(const std::string& text) {
  const std::optional<char> separator = group_separator_of(text);
  return (separator == '.' || separator == ',') &&
         std::ranges::count_if(text, boost::is_any_of(".,")) == 1;
}

}  // namespace

std::optional<char> find_decimal_mark(const Sheet& table,
                                      std::span<const std::string_view> columns) {
  for (const Sheet::Row& row : table.rows) {
    for (const std::string_view column : columns) {
      const std::string text = Cells(table, row, {}).text(column).value_or("");
      const std::size_t last = text.find_last_of(".,");
      if (last == std::string::npos || has_two_readings(text)) continue;
      if (group_separator_of(text) != text[last]) return text[last];
    }
  }
  return std::nullopt;
}

std::optional<std::string> Cells::text(std::string_view column) const {
  const std::optional<std::size_t> index = table_.column(column);
  if (!index) return std::nullopt;
  const std::string& cell = row_.cells[*index];
  for (const char* nothing : {"", "-", "n/a", "#n/a", "na", "nan", "null"}) {
    if (boost::iequals(cell, nothing)) return std::nullopt;
  }
  return cell;
}

std::optional<std::string> Cells::word(std::string_view column) const {
  std::optional<std::string> cell = text(column);
  if (cell) boost::to_lower(*cell);
  return cell;
}

std::optional<bool> Cells::flag(std::string_view column) const {
  const std::optional<std::string> cell = word(column);
  if (!cell) return std::nullopt;
  if (cell == "true" || cell == "yes") return true;
  if (cell == "false" || cell == "no") return false;
  const std::optional<std::int64_t> number = parse_whole_number(plain_number(column, *cell, true));
  if (number != 0 && number != 1) reject(column, "0 or 1");
  return number == 1;
}

// Without a sign of the table's habit, a point is a decimal mark, and a comma is too unclear. But a
// whole number has no fraction, unless that is all zeros.
std::string Cells::plain_number(std::string_view column, const std::string& text,
                                bool is_whole) const {
  char separator = group_separator_of(text).value_or('\0');
  if (has_two_readings(text) && !(is_whole && !text.ends_with("000"))) {
    if (!decimal_mark_ && separator == ',') {
      reject(column,
             "a number whose comma cannot be misread; write it with a decimal point and "
             "without a separator of thousands");
    }
    if (separator == decimal_mark_.value_or('.')) separator = '\0';
  }
  std::string plain = text.substr(text.starts_with('+') ? 1 : 0);
  if (separator != '\0') std::erase(plain, separator);
  std::ranges::replace(plain, ',', '.');
  return plain;
}

std::optional<std::int64_t> Cells::whole_number(std::string_view column, std::int64_t least) const {
  constexpr std::int64_t kMost = std::int64_t{1} << 30;  // So that no product of two overflows.
  const std::optional<std::string> cell = text(column);
  if (!cell) return std::nullopt;
  const std::optional<std::int64_t> number = parse_whole_number(plain_number(column, *cell, true));
  if (!number || number < least || number > kMost) {
    reject(column, fmt::format("a whole number from {} to {}", least, kMost));
  }
  return number;
}

std::optional<double> Cells::positive_number(std::string_view column) const {
  const std::optional<std::string> cell = text(column);
  if (!cell) return std::nullopt;
  const std::optional<double> number = parse_real_number(plain_number(column, *cell, false));
  if (!number || !std::isfinite(*number) || number <= 0) {
    reject(column, "a number above 0, without a unit");
  }
  return number;
}

void Cells::reject(std::string_view column, std::string_view expected) const {
  constexpr std::size_t kMostCharacters = 60;
  throw InputError(fmt::format("{}{} is '{}', but must be {}",
                               row_.line > 0 ? fmt::format("line {}: ", row_.line) : "", column,
                               text(column).value_or("").substr(0, kMostCharacters), expected));
}

}  // namespace shardwright
