#include "calibration/fit_stack.h"

#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <cmath>
#include <map>

#include "base/numbers.h"
#include "calibration/least_squares.h"

namespace shardwright {
namespace {

// How closely good measurements and a good model agree, in natural logarithms.
constexpr double kUsualError = 0.03;
constexpr std::size_t kMostFolds = 5;

// A run's residuals in time, in memory, and in whether it fits.
std::array<double, 3> residuals_of_run(const MeasuredPlan& run, const Stack& stack) {
  constexpr double kMargin = 0.01;  // Keeps the limit from settling exactly on a run's peak.
  const Repricer::Figures predicted = run.plan.along_critical_path(stack);
  const Measurement& measured = run.measured;
  const double overflow = std::log(predicted.peak_bytes / predicted.limit_bytes);
  const double bytes = measured.counted_bytes(predicted.peak_bytes, stack);
  const double time_error = measured.seconds ? std::log(predicted.seconds / *measured.seconds) : 0;
  const double memory_error = measured.memory_bytes ? std::log(bytes / *measured.memory_bytes) : 0;
  const double miss = std::max((measured.ran_out_of_memory ? -overflow : overflow) + kMargin, 0.0);
  // A run that is far on the wrong side of the limit did something that its row does not say, such
  // as offloading. So this residual levels off, and sooner for a run that did fit: to reject a
  // layout that works does less harm than to launch one that fails.
  const double worst_miss = measured.ran_out_of_memory ? 3 : 1.5;
  return {robust_residual(time_error, kUsualError), robust_residual(memory_error, kUsualError),
          worst_miss * std::tanh(miss / kUsualError / worst_miss)};
}

// Four digits are more than any measurement gives, and keep the file readable.
double rounded(double number) { return parse_real_number(fmt::format("{:.4g}", number)).value(); }

Stack fit_to(const Stack& base, std::span<const StackNumber> numbers,
             const std::vector<MeasuredPlan*>& runs) {
  // A pipeline's critical path is held still during each search, and then found again.
  constexpr int kSearches = 3;
  std::vector<Unknown> unknowns;
  std::vector<double> values;
  for (const StackNumber& number : numbers) {
    values.push_back(base.*number.field);
    unknowns.push_back({values.back(), number.least, number.most, number.spread});
  }
  const auto stack_with = [&](std::span<const double> point) {
    Stack stack = base;
    for (std::size_t i = 0; i < numbers.size(); ++i) stack.*numbers[i].field = point[i];
    return stack;
  };
  const auto residuals_at = [&](std::span<const double> point) {
    const Stack stack = stack_with(point);
    std::vector<double> residuals(3 * runs.size());
    tbb::parallel_for(std::size_t{0}, runs.size(), [&](std::size_t i) {
      std::ranges::copy(residuals_of_run(*runs[i], stack), &residuals[3 * i]);
    });
    return residuals;
  };
  for (int search = 0; search < kSearches; ++search) {
    for (MeasuredPlan* run : runs) run->plan.find_critical_path(stack_with(values));
    values = least_squares(unknowns, values, residuals_at);
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    constexpr double kNegligible = 1e-6;
    const bool is_least = values[i] - numbers[i].least < kNegligible * numbers[i].spread;
    values[i] = is_least ? numbers[i].least : rounded(values[i]);
  }
  return stack_with(values);
}

// For each run, the number of its sweep, in the order in which the sweeps first occur.
std::vector<std::size_t> number_sweeps(std::span<const MeasuredPlan> runs, bool heeds_sweeps) {
  std::map<std::pair<std::string, std::size_t>, std::size_t> numbers;
  std::vector<std::size_t> sweeps;
  for (const MeasuredPlan& run : runs) {
    const std::size_t own = heeds_sweeps && !run.sweep.empty() ? 0 : sweeps.size();
    sweeps.push_back(numbers.try_emplace({run.sweep, own}, numbers.size()).first->second);
  }
  return sweeps;
}

void add_errors(const MeasuredPlan& run, const Stack& stack, Errors& time, Errors& memory) {
  const Repricer::Figures predicted = run.plan.under(stack);
  const Measurement& measured = run.measured;
  if (measured.seconds) time.add(predicted.seconds, *measured.seconds);
  if (measured.memory_bytes) {
    memory.add(measured.counted_bytes(predicted.peak_bytes, stack), *measured.memory_bytes);
  }
}

void cross_validate(const Stack& base, std::span<const StackNumber> numbers,
                    std::span<MeasuredPlan> runs, FittedStack& result) {
  const auto has_sweep = [](const MeasuredPlan& run) { return !run.sweep.empty(); };
  result.leaves_out_sweeps =
      std::ranges::any_of(runs, has_sweep) && std::ranges::max(number_sweeps(runs, true)) > 0;
  const std::vector<std::size_t> sweeps = number_sweeps(runs, result.leaves_out_sweeps);
  result.fold_count = std::min(std::ranges::max(sweeps) + 1, kMostFolds);
  for (std::size_t fold = 0; fold < result.fold_count; ++fold) {
    std::vector<MeasuredPlan*> kept;
    std::vector<MeasuredPlan*> left_out;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      (sweeps[i] % result.fold_count == fold ? left_out : kept).push_back(&runs[i]);
    }
    const Stack stack = fit_to(base, numbers, kept);
    for (const MeasuredPlan* run : left_out) {
      add_errors(*run, stack, result.time_errors, result.memory_errors);
    }
  }
}

}  // namespace

FittedStack fit_stack(const Stack& base, std::span<const StackNumber> numbers,
                      std::span<MeasuredPlan> runs) {
  FittedStack result;
  std::vector<MeasuredPlan*> all;
  for (MeasuredPlan& run : runs) {
    all.push_back(&run);
    add_errors(run, base, result.base_time_errors, result.base_memory_errors);
  }
  cross_validate(base, numbers, runs, result);
  result.stack = fit_to(base, numbers, all);
  result.stack.error.reset();
  if (const Errors& errors = result.time_errors; errors.count() > 0) {
    result.stack.error = {errors.count(), rounded(errors.percentile(0.5)),
                          rounded(errors.percentile(0.9))};
  }
  return result;
}

}  // namespace shardwright
