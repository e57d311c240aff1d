#pragma once

#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/stream/input_file.h"

// Tables as people save them from spreadsheets.
namespace shardwright {

struct Sheet {
  struct Row {
    std::size_t line = 0;            // In the file, from 1; or 0 if it is from no file.
    std::vector<std::string> cells;  // One for each column, without blanks at the ends.
  };

  std::vector<std::string> header;
  std::vector<Row> rows;

  // `name` is as column_key gives it. Throws an InputError if two columns have that name.
  std::optional<std::size_t> column(std::string_view name) const;
};

// Lower case, with underscores for blanks and hyphens.
std::string column_key(std::string_view heading);

// The header is the first line that has the `required` columns, between commas, semicolons, tabs or
// bars. Lines above it are left out. So are blank rows, rows that start with "# ", and repetitions
// of the header.
Sheet read_table(InputFile& file, std::span<const std::string_view> required);

// Separated by commas. Text that a spreadsheet would run as a formula gets an apostrophe in front.
void write_table(const Sheet& table, std::ostream& out);

}  // namespace shardwright
