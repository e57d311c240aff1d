#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/warn.h"

// The commands that work on a table of runs. They run on one rank, and return their summaries.
namespace shardwright {

struct RunsRequest {
  std::filesystem::path table;
  std::optional<std::filesystem::path> output;
  // These two replace what the rows name.
  std::optional<std::string> stack;
  std::optional<std::string> cluster;
  std::optional<int> threads;
};

struct PredictRunsRequest : RunsRequest {};
struct FitRequest : RunsRequest {
  std::vector<std::string> held = {};  // The keys of numbers that stay as in the base.
};

std::string predict_runs(const PredictRunsRequest& request, const Warn& warn);
std::string fit_runs(const FitRequest& request, const Warn& warn);

}  // namespace shardwright
