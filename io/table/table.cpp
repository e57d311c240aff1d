#include "io/table/table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "base/numbers.h"
#include "io/limits.h"

namespace shardwright {
namespace {

constexpr std::string_view kSeparators = ",;\t|";

std::string trimmed_cell(std::string cell) {
  boost::replace_all(cell, "\xC2\xA0", " ");  // A no-break space.
  return boost::trim_copy(cell);
}

// Reads records as RFC 4180 writes them. Any of the usual line endings ends a record.
class RecordReader {
 public:
  RecordReader(std::string_view text, char separator, std::size_t line)
      : text_(text), separator_(separator), line_(line) {}

  bool is_done() const { return text_.empty(); }
  bool has_open_quote() const { return has_open_quote_; }

  Sheet::Row next() {
    Sheet::Row row{line_++, {next_cell()}};
    while (skip(separator_) && row.cells.size() <= kMostTableColumns)
      row.cells.push_back(next_cell());
    skip('\r');
    skip('\n');
    return row;
  }

 private:
  bool skip(char character) {
    if (!text_.starts_with(character)) return false;
    text_.remove_prefix(1);
    return true;
  }

  std::string_view take_until(std::string_view ends) {
    const std::string_view taken = text_.substr(0, text_.find_first_of(ends));
    text_.remove_prefix(taken.size());
    return taken;
  }

  std::string next_cell() {
    std::string cell;
    text_.remove_prefix(std::min(text_.find_first_not_of(' '), text_.size()));
    // Two quotes in a row end one quoted stretch and begin the next, and stand for one quote.
    for (bool is_first = true; skip('"'); is_first = false) {
      if (!is_first) cell += '"';
      cell += take_until("\"");
      has_open_quote_ = !skip('"');
    }
    line_ += std::ranges::count(cell, '\n');
    cell += take_until(std::string{separator_, '\r', '\n'});
    return trimmed_cell(std::move(cell));
  }

  std::string_view text_;
  char separator_;
  std::size_t line_;
  bool has_open_quote_ = false;
};

std::vector<std::string_view> missing_columns(const std::vector<std::string>& header,
                                              std::span<const std::string_view> required) {
  std::vector<std::string_view> missing(required.begin(), required.end());
  for (const std::string& heading : header) std::erase(missing, column_key(heading));
  return missing;
}

// Returns a reader whose next record is the header.
RecordReader find_header(std::string_view text, std::span<const std::string_view> required) {
  constexpr std::size_t kMostTitleLines = 100;
  std::vector<std::string_view> fewest(required.begin(), required.end());
  for (std::size_t line = 1; line <= kMostTitleLines && !text.empty(); ++line) {
    const std::string_view own = text.substr(0, text.find_first_of("\r\n"));
    for (const char separator : kSeparators) {
      const auto missing =
          missing_columns(RecordReader(own, separator, line).next().cells, required);
      if (missing.empty()) return {text, separator, line};
      if (missing.size() < fewest.size()) fewest = missing;
    }
    text.remove_prefix(own.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  }
  throw InputError(fmt::format(
      "no header has the column{} {}; give a table in CSV that has at least the columns {}",
      fewest.size() > 1 ? "s" : "", fmt::join(fewest, ", "), fmt::join(required, ", ")));
}

std::vector<std::string> without_empty_end(std::vector<std::string> cells) {
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

// A run may be called "#3", but a comment has a blank after its mark.
bool is_comment(const Sheet::Row& row) { return row.cells[0].starts_with("# "); }

Sheet::Row next_row(RecordReader& reader) {
  Sheet::Row row = reader.next();
  if (reader.has_open_quote()) {
    throw InputError(
        fmt::format("line {}: a quote is never closed; close it or remove it", row.line));
  }
  if (row.cells.size() > kMostTableColumns) {
    throw InputError(fmt::format("line {} has over {} cells; leave out some columns", row.line,
                                 kMostTableColumns));
  }
  row.cells = without_empty_end(std::move(row.cells));
  return row;
}

std::string csv_cell(std::string cell) {
  constexpr std::string_view kFormulaStarts = "=+-@";
  if (!cell.empty() && kFormulaStarts.find(cell.front()) != std::string_view::npos &&
      !parse_real_number(cell)) {
    cell.insert(0, "'");
  }
  if (cell.find_first_of(",;\t\"\r\n") == std::string::npos) return cell;
  return '"' + boost::replace_all_copy(cell, "\"", "\"\"") + '"';
}

void write_record(std::vector<std::string> cells, std::ostream& out) {
  std::ranges::transform(cells, cells.begin(), csv_cell);
  out << boost::join(cells, ",") << '\n';
}

}  // namespace

std::string column_key(std::string_view heading) {
  std::string key = boost::to_lower_copy(std::string(heading));
  std::ranges::replace_if(key, boost::is_any_of(" -"), '_');
  return key;
}

std::optional<std::size_t> Sheet::column(std::string_view name) const {
  std::optional<std::size_t> found;
  for (std::size_t i = 0; i < header.size(); ++i) {
    if (column_key(header[i]) != name) continue;
    if (found)
      throw InputError(fmt::format("two columns are named {}; remove or rename one", name));
    found = i;
  }
  return found;
}

Sheet read_table(InputFile& file, std::span<const std::string_view> required) {
  const std::string text = file.read_rest(kMostTableBytes);
  RecordReader reader = find_header(text, required);
  Sheet table{next_row(reader).cells, {}};
  while (!reader.is_done()) {
    Sheet::Row row = next_row(reader);
    if (row.cells.empty() || is_comment(row) || row.cells == table.header) continue;
    if (row.cells.size() > table.header.size()) {
      throw InputError(fmt::format(
          "line {} has {} cells, but the header has {}; name every column, and put quotes around a "
          "cell that holds the separator",
          row.line, row.cells.size(), table.header.size()));
    }
    if (table.rows.size() == kMostTableRows) {
      throw InputError(fmt::format("it has over {} rows; split it", kMostTableRows));
    }
    row.cells.resize(table.header.size());
    table.rows.push_back(std::move(row));
  }
  return table;
}

void write_table(const Sheet& table, std::ostream& out) {
  write_record(table.header, out);
  for (const Sheet::Row& row : table.rows) write_record(row.cells, out);
}

}  // namespace shardwright
