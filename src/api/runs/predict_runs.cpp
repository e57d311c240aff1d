#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <set>

#include "api/runs/run_predictor.h"
#include "api/unwritten_plan_error.h"
#include "base/printable.h"
#include "io/settings/stack_file.h"
#include "io/stream/output_file.h"
#include "plan/text/text.h"
#include "plan/time/breakdown.h"

namespace shardwright {
namespace {

struct RowPrediction {
  double seconds = 0;
  double memory_bytes = 0;  // As the row's `memory_kind` counts them.
  bool fits = false;
};

using RowPredictions = std::vector<std::optional<RowPrediction>>;

// How well the predictions for some rows agree with what was measured.
struct Agreement {
  struct Count {
    std::int64_t wrong = 0;
    std::int64_t all = 0;

    std::string text() const { return all == 0 ? "" : fmt::format("{} of {}", wrong, all); }
  };

  void add(const Measurement& measured, const std::optional<RowPrediction>& predicted) {
    ++rows;
    if (!predicted) return;
    ++predicted_rows;
    if (measured.seconds) time.add(predicted->seconds, *measured.seconds);
    if (measured.memory_bytes) memory.add(predicted->memory_bytes, *measured.memory_bytes);
    if (measured.is_empty()) return;
    Count& count = measured.ran_out_of_memory ? failed : ran;
    ++count.all;
    if (predicted->fits == measured.ran_out_of_memory) ++count.wrong;
  }

  std::vector<std::string> cells(const std::string& name) const {
    const bool is_timed = time.count() > 0;
    return {printable(name),
            count_text(rows),
            count_text(predicted_rows),
            is_timed ? percent_text(time.percentile(0.5)) : "",
            is_timed ? percent_text(time.percentile(0.9)) : "",
            is_timed ? fmt::format("{:+.1f}%", 100 * time.bias()) : "",
            memory.count() > 0 ? percent_text(memory.percentile(0.5)) : "",
            failed.text(),
            ran.text()};
  }

  std::int64_t rows = 0;
  std::int64_t predicted_rows = 0;
  Errors time;
  Errors memory;
  Count failed;
  Count ran;
};

std::string errors_by_source(const RunsFile& file, const RowPredictions& predictions) {
  std::map<std::string, Agreement> by_source;
  Agreement all;
  for (std::size_t row = 0; row < predictions.size(); ++row) {
    by_source[file.runs[row].source].add(file.runs[row].measured, predictions[row]);
    all.add(file.runs[row].measured, predictions[row]);
  }
  TextWriter::Rows rows{
      {"", "", "", "Error in", "time", "", "In memory", "Out of memory,", "Ran, predicted"},
      {"Source", "Rows", "Predicted", "Median", "90%", "Bias", "Median", "predicted to fit",
       "not to fit"}};
  for (const auto& [source, agreement] : by_source) {
    if (by_source.size() > 1) rows.push_back(agreement.cells(source.empty() ? "(none)" : source));
  }
  rows.push_back(all.cells("all"));
  TextWriter out;
  out.table(rows);
  return out.text();
}

// Columns of these names from an earlier prediction are overwritten.
Sheet with_predictions(Sheet table, const RowPredictions& predictions,
                       const std::vector<std::string>& refusals) {
  const auto set_column = [&](const std::string& name, const auto& cell_of) {
    if (!table.column(name)) table.header.push_back(name);
    const std::size_t column = table.column(name).value();
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
      table.rows[row].cells.resize(table.header.size());
      table.rows[row].cells[column] = cell_of(row);
    }
  };
  set_column("predicted_seconds", [&](std::size_t row) {
    return predictions[row] ? fmt::format("{:.9g}", predictions[row]->seconds) : "";
  });
  set_column("predicted_memory_bytes", [&](std::size_t row) {
    return predictions[row] ? fmt::format("{:.0f}", predictions[row]->memory_bytes) : "";
  });
  set_column("predicted_fits", [&](std::size_t row) {
    return predictions[row] ? fmt::format("{:d}", predictions[row]->fits) : "";
  });
  set_column("refused", [&](std::size_t row) { return printable(refusals[row]); });
  return table;
}

void warn_of_unknown_stacks(const RunsFile& file, const Warn& warn) {
  std::set<std::string> unknown;
  for (const MeasuredRun& run : file.runs) {
    const std::string& name = run.setting.stack;
    if (!name.empty() && !find_built_in_stack(name)) unknown.insert(name);
  }
  if (unknown.empty()) return;
  warn(fmt::format("no stack is built in for '{}', so those rows run under {}; `fit` makes one",
                   fmt::join(unknown, "', '"), kDefaultStack));
}

}  // namespace

std::string predict_runs(const PredictRunsRequest& request, const Warn& warn) {
  const RunPredictor predictor(request);
  const RunsFile& file = predictor.file();
  if (!request.stack) warn_of_unknown_stacks(file, warn);
  RowPredictions predictions(file.runs.size());
  const auto note = [&](std::size_t row, const Prediction& prediction) {
    const Breakdown breakdown = break_down(*prediction.model->timed(), prediction.strategies);
    const Deployment& deployment = prediction.model->deployment();
    const Bytes peak = breakdown.peak_memory();
    predictions[row] = {
        breakdown.seconds(),
        file.runs[row].measured.counted_bytes(static_cast<double>(peak), deployment.stack),
        peak <= deployment.memory_limit};
  };
  const std::vector<std::string> refusals = predictor.predict_all({}, note);
  predictor.warn_of(refusals, warn);
  const std::string summary = errors_by_source(file, predictions);
  if (!request.output) return summary + "Add -o FILE to write each row's prediction.\n";
  keeping_summary(summary, [&] {
    const Sheet table = naming_file(
        request.table, [&] { return with_predictions(file.table, predictions, refusals); });
    write_file(*request.output, [&](std::ostream& out) { write_table(table, out); });
  });
  return summary + "Wrote " + printable(request.output->string()) + "\n";
}

}  // namespace shardwright
