#pragma once

#include <cstdint>

#include "io/table/table.h"

namespace shardwright {

// Reads the cells of one row by the names of their columns. A cell that is empty, "-" or "n/a", or
// whose column is missing, gives nothing. A bad cell is an InputError that names its line and
// column.
class Cells {
 public:
  // `decimal_mark` is from find_decimal_mark. The arguments must outlive it.
  Cells(const Sheet& table, const Sheet::Row& row, std::optional<char> decimal_mark)
      : table_(table), row_(row), decimal_mark_(decimal_mark) {}

  std::optional<std::string> text(std::string_view column) const;
  std::optional<std::string> word(std::string_view column) const;  // In lower case.
  std::optional<bool> flag(std::string_view column) const;
  std::optional<std::int64_t> whole_number(std::string_view column, std::int64_t least) const;
  std::optional<double> positive_number(std::string_view column) const;

  [[noreturn]] void reject(std::string_view column, std::string_view expected) const;

 private:
  std::string plain_number(std::string_view column, const std::string& text, bool is_whole) const;

  const Sheet& table_;
  const Sheet::Row& row_;
  std::optional<char> decimal_mark_;
};

// A point or a comma, if a cell of these columns can be read only with that as the decimal mark.
std::optional<char> find_decimal_mark(const Sheet& table,
                                      std::span<const std::string_view> columns);

}  // namespace shardwright
