#include "io/json/json_list.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/json/parse.hpp>

#include "support/files.h"

namespace shardwright {
namespace {

JsonDocument with_rows_apart(const std::string& text) {
  InputFile file(view_bytes(text));
  return parse_json_document(file, std::array<std::string_view, 1>{"rows"}, text.size());
}

TEST(JsonList, HoldsWhatBoostReadsAtEveryLengthAroundAChunk) {
  for (const std::size_t size :
       {std::size_t{0}, kChunkLength - 1, kChunkLength, 2 * kChunkLength + 1}) {
    std::vector<std::string> rows;
    for (std::size_t i = 0; i < size; ++i) {
      rows.push_back(fmt::format(R"({{"rows": [[{}], "a\"\u00e9\n"], "x": {}.25}})", i, i));
    }
    const std::string text = fmt::format(
        R"({{"other": [1], "rows": [{}], "last": {{"rows": [2]}}}})", fmt::join(rows, ","));
    const JsonDocument document = with_rows_apart(text);
    EXPECT_EQ(document.outline, parse_json(R"({"other": [1], "rows": [], "last": {"rows": [2]}})"));
    boost::json::array read;
    for (std::size_t chunk = 0; chunk < chunk_count_of(document.list("rows").size); ++chunk) {
      for (const boost::json::value& row : document.list("rows").chunk(chunk)) read.push_back(row);
    }
    EXPECT_EQ(read, boost::json::parse(text).at("rows").as_array());
  }
}

TEST(JsonList, MayBeGivenTwiceOnlyWithTheSameEntries) {
  EXPECT_EQ(with_rows_apart(R"({"rows": [1, 2], "rows": [1, 2.0]})").list("rows").size, 2);
  for (const char* text : {R"({"rows": [1, 2], "rows": [1, 3]})", R"({"rows": 1, "rows": []})"}) {
    EXPECT_THAT(error_of([&] { with_rows_apart(text); }),
                testing::HasSubstr("\"rows\" two values"));
  }
  EXPECT_EQ(error_of([] { with_rows_apart(R"({"rows": 1})").list("rows"); }),
            "rows must be a list, but is 1");
}

}  // namespace
}  // namespace shardwright
