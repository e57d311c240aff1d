#include "io/json/json_printer.h"

#include <gtest/gtest.h>

#include "io/json/json.h"

namespace shardwright {
namespace {

TEST(JsonPrinter, PrintsWhatWasParsedInTheFormOfReleasedPlans) {
  const std::string text =
      R"({"a": [[], [1, -2], {}], "q\"\\\n\u0001é": [true, false, null], )"
      R"("numbers": [0.25, 2e-06, 0.30000000000000004, 1e+30, 18446744073709551615]})";
  EXPECT_EQ(json_text(parse_json(text)), text);
  EXPECT_EQ(json_text(989e12), "989000000000000");
}

}  // namespace
}  // namespace shardwright
