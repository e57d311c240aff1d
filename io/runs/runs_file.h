#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "calibration/measurement.h"
#include "cost/strategies/given_recipe.h"
#include "io/table/table.h"
#include "shardwright/options.h"

// A table of training runs. docs/predicting.md has its columns.
namespace shardwright {

// All that a prediction may read of a row.
struct RunSetting {
  std::filesystem::path model;
  std::string gpu;  // As for --cluster.
  std::optional<std::int64_t> gpus_per_node;
  std::string stack;
  ProblemOptions options;  // Its dimensions, precision, attention and network.
  GivenRecipe recipe;
  bool states_sequence_parallel = false;
  std::string refusal;  // Why the row cannot be priced, if reading it shows that.
};

struct MeasuredRun {
  std::size_t line = 0;
  std::string source;
  std::string sweep;
  RunSetting setting;
  Measurement measured;
};

struct RunsFile {
  Sheet table;
  std::vector<MeasuredRun> runs;  // One for each row.
};

// Throws an InputError that starts with the path.
RunsFile read_runs(const std::filesystem::path& path);

}  // namespace shardwright
