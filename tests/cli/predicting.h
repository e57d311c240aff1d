#pragma once

#include "cli/planning.h"
#include "io/table/cells.h"

namespace shardwright {

class PredictingTest : public PlanningTest {
 protected:
  Outcome try_predicting(const std::filesystem::path& input, const std::string& options) const {
    return run(0,
               fmt::format("predict {} -o plan.json --time-limit 0.001 {}", word(input), options));
  }

  // The plan must fit, and pass the check.
  json::object predict(const std::filesystem::path& input, const std::string& options) const {
    const Outcome predicted = try_predicting(input, options);
    EXPECT_EQ(predicted.status, 0) << predicted.errors;
    const Outcome checked = run(0, fmt::format("check {} plan.json", word(input)));
    EXPECT_EQ(checked.status, 0) << checked.errors;
    return plan();
  }

  // One column of a table in the test's folder.
  std::vector<std::string> column_of(const std::string& file, std::string_view name) const {
    InputFile input(path(file));
    const Sheet table = read_table(input, std::array{name});
    std::vector<std::string> cells;
    for (const Sheet::Row& row : table.rows) cells.push_back(row.cells[table.column(name).value()]);
    return cells;
  }
};

}  // namespace shardwright
