#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "api/runs/run_predictor.h"
#include "api/threads.h"
#include "api/unwritten_plan_error.h"
#include "base/printable.h"
#include "calibration/fit_stack.h"
#include "io/json/json_printer.h"
#include "io/settings/stack_file.h"
#include "io/stream/output_file.h"
#include "plan/text/text.h"

namespace shardwright {
namespace {

std::vector<StackNumber> numbers_to_fit(const std::vector<std::string>& held) {
  std::vector<StackNumber> numbers;
  std::vector<std::string_view> keys;
  for (const StackNumber& number : stack_numbers()) {
    keys.push_back(number.key);
    if (number.spread > 0 && std::ranges::count(held, number.key) == 0) numbers.push_back(number);
  }
  for (const std::string& key : held) {
    if (std::ranges::count(keys, key) > 0) continue;
    throw InputError(fmt::format("--hold must be one of {}, not '{}'", fmt::join(keys, ", "), key));
  }
  return numbers;
}

// The stack that all rows would be predicted under, or else the default one.
Stack base_for(const RunPredictor& predictor) {
  const std::vector<MeasuredRun>& runs = predictor.file().runs;
  const Stack first = predictor.stack_for(runs.front().setting);
  const bool is_common = std::ranges::all_of(
      runs, [&](const MeasuredRun& run) { return predictor.stack_for(run.setting) == first; });
  return is_common ? first : find_built_in_stack(kDefaultStack).value();
}

std::vector<MeasuredPlan> measured_plans(const RunPredictor& predictor, const Stack& base,
                                         const Warn& warn) {
  const std::vector<MeasuredRun>& runs = predictor.file().runs;
  std::vector<std::optional<Repricer>> plans(runs.size());
  const auto keep = [&](std::size_t row, const Prediction& prediction) {
    if (runs[row].measured.is_empty()) {
      throw InputError("it has no step_seconds, peak_memory_bytes or out_of_memory");
    }
    if (prediction.model->deployment().cluster.efficiency) {
      throw InputError("its cluster's efficiency overrides any stack; remove that field");
    }
    plans[row].emplace(*prediction.model->timed(), prediction.strategies);
  };
  predictor.warn_of(predictor.predict_all(base, keep), warn);
  std::vector<MeasuredPlan> measured;
  for (std::size_t row = 0; row < runs.size(); ++row) {
    if (plans[row])
      measured.push_back({std::move(*plans[row]), runs[row].measured, runs[row].sweep});
  }
  return measured;
}

// "mine.stack.json" gives "mine".
std::string stack_name_for(const std::filesystem::path& output) {
  constexpr std::size_t kLongestName = 64;
  const std::string file = output.filename().string();
  const std::string name = file.substr(0, file.find('.'));
  const bool is_usable =
      name.size() > 1 && name.size() <= kLongestName && printable(name) == name && is_utf8(name);
  return is_usable ? name : "fitted";
}

std::string describe_fit(const Stack& base, const FittedStack& fitted, std::size_t run_count) {
  TextWriter out;
  out.line(printable(fmt::format("Fitted to {}, from the stack {}.",
                                 plural(static_cast<std::int64_t>(run_count), "run"), base.name)));
  out.line();
  TextWriter::Rows errors{
      {"Error", "Runs", "Base: median", "90%", "Cross-validated: median", "90%"}};
  const auto add = [&](const char* name, const Errors& before, const Errors& after) {
    if (after.count() == 0) return;
    errors.push_back({name, count_text(after.count()), percent_text(before.percentile(0.5)),
                      percent_text(before.percentile(0.9)), percent_text(after.percentile(0.5)),
                      percent_text(after.percentile(0.9))});
  };
  add("Step time", fitted.base_time_errors, fitted.time_errors);
  add("Peak memory", fitted.base_memory_errors, fitted.memory_errors);
  out.table(errors);
  out.line(fmt::format("Each run was predicted by a fit that left out its {}, in {} folds.",
                       fitted.leaves_out_sweeps ? "whole sweep" : "row", fitted.fold_count));
  TextWriter::Rows numbers{{"Number", "Base", "Fitted", ""}};
  for (const StackNumber& number : stack_numbers()) {
    const double value = fitted.stack.*number.field;
    if (value == base.*number.field) continue;
    numbers.push_back(
        {std::string(number.key), fmt::format("{:.4g}", base.*number.field),
         fmt::format("{:.4g}", value),
         value == number.least || value == number.most ? "at the end of its range" : ""});
  }
  out.line();
  out.table(numbers);
  return out.text();
}

// One field on each line, for people to edit.
void write_stack(const Stack& stack, std::ostream& out) {
  const char* before = "{\n  ";
  for (const auto& member : stack_object(stack)) {
    out << std::exchange(before, ",\n  ") << json_text(boost::json::string(member.key())) << ": "
        << json_text(member.value());
  }
  out << "\n}\n";
}

}  // namespace

std::string fit_runs(const FitRequest& request, const Warn& warn) {
  constexpr std::size_t kLeastRuns = 5;
  const std::vector<StackNumber> numbers = numbers_to_fit(request.held);
  const RunPredictor predictor(request);
  const Stack base = base_for(predictor);
  std::vector<MeasuredPlan> runs = measured_plans(predictor, base, warn);
  if (runs.size() < kLeastRuns) {
    throw InputError(fmt::format(
        "{}: a fit needs {} measured runs that can be predicted, but it has {}; add more",
        request.table.string(), kLeastRuns, runs.size()));
  }
  FittedStack fitted =
      on_threads(predictor.thread_count(), [&] { return fit_stack(base, numbers, runs); });
  const std::filesystem::path& path = request.output.value();
  fitted.stack.name = stack_name_for(path);
  const std::string summary = describe_fit(base, fitted, runs.size());
  keeping_summary(summary, [&] {
    write_file(path, [&](std::ostream& out) { write_stack(fitted.stack, out); });
  });
  return summary + "Wrote " + printable(path.string()) + ", for --stack\n";
}

}  // namespace shardwright
