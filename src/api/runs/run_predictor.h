#pragma once

#include <functional>

#include "api/runs/runs.h"
#include "io/runs/runs_file.h"
#include "planner/prediction/prediction.h"

namespace shardwright {

// Reads a request's table, and prices its rows.
class RunPredictor {
 public:
  // Throws an InputError if the table or an option is bad, or the output cannot be written.
  explicit RunPredictor(const RunsRequest& request);

  const RunsFile& file() const { return file_; }
  // The request's stack; else the built-in one that the row names; else the default one.
  Stack stack_for(const RunSetting& setting) const;

  // Prices the rows side by side, under `stack` if that is given. Calls `visit` with the number of
  // each row that has a prediction, on any thread. Returns why each row has none, or empty text.
  using Visit = std::function<void(std::size_t, const Prediction&)>;
  std::vector<std::string> predict_all(const std::optional<Stack>& stack, const Visit& visit) const;
  int thread_count() const;

  // Warns of the first few refusals, and counts the rest.
  void warn_of(const std::vector<std::string>& refusals, const Warn& warn) const;

 private:
  Prediction predict_row(const RunSetting& setting, const Stack& stack) const;

  RunsRequest request_;
  std::optional<Stack> stack_;
  std::optional<Cluster> cluster_;
  RunsFile file_;
};

}  // namespace shardwright
