#include "io/json/json_list.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/json/parse.hpp>

#include "io/json/python_infinity.h"
#include "support/files.h"

namespace shardwright {
namespace {

JsonDocument with_rows_apart(const std::string& text, ChunkShare share = {}) {
  InputFile file(view_bytes(text));
  return parse_json_document(file, std::array<std::string_view, 1>{"rows"}, text.size(),
                             JsonDialect::strict, share);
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

TEST(JsonList, AReaderHoldsOnlyTheFirstChunkAndThoseOfItsTurns) {
  std::vector<std::string> rows;
  for (std::size_t i = 0; i < 5 * kChunkLength + 1; ++i) {
    rows.push_back(i % 3 == 0   ? fmt::format(R"({{"rows": [[{}], {{"a": "b"}}, 0.5]}})", i)
                   : i % 3 == 1 ? fmt::format(R"("{}")", i)
                                : fmt::format("[{}, null]", i));
  }
  const std::string text = fmt::format(R"({{"rows": [{}], "last": 1}})", fmt::join(rows, ","));
  const JsonDocument whole = with_rows_apart(text);
  for (std::size_t reader = 0; reader < 3; ++reader) {
    const JsonDocument own = with_rows_apart(text, {reader, 3});
    JsonList expected = whole.list("rows");
    for (std::size_t chunk = 1; chunk < expected.packed_chunks.size(); ++chunk) {
      if (chunk % 3 != reader) expected.packed_chunks[chunk].clear();
    }
    EXPECT_EQ(own.outline, whole.outline);
    EXPECT_TRUE(own.list("rows") == expected) << reader;
  }
}

TEST(PythonInfinity, ReplacesTheWordOutsideStringsWhereverThePiecesEnd) {
  const std::string_view text = R"({"Infinity\\": [Infinity, "a\"Infinity", "b", -Infinity, 1]})";
  for (std::size_t length = 1; length <= text.size(); ++length) {
    PythonInfinity translate;
    std::string result;
    for (std::size_t at = 0; at < text.size(); at += length) {
      result += translate(text.substr(at, length));
    }
    EXPECT_EQ(result, R"({"Infinity\\": [1.00e308, "a\"Infinity", "b", -1.00e308, 1]})") << length;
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
