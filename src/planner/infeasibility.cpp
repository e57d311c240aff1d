#include "planner/infeasibility.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "plan/text/text.h"
#include "plan/time/breakdown.h"
#include "plan/time/whole_operators.h"
#include "planner/recipes.h"

namespace shardwright {
namespace {

constexpr Budget kAnyPlan{.rounds = 12, .gap = 1};

// Looks for the least memory limit under which a model has a plan.
class LeastMemorySearch {
 public:
  LeastMemorySearch(const TimeModel& model, const SearchSettings& settings,
                    const Communicator& ranks)
      : model_(model), settings_(settings), ranks_(ranks) {}

  bool fits(const TimeModel& model, Bytes limit) const {
    return has_plan(any_plan_within(model, limit).status);
  }

  std::optional<Explanation> run() {
    SearchSettings unhurried = settings_;
    unhurried.deadline = {};
    const Solution fastest = Formulation(model_, without_memory_limit(model_))
                                 .solve(kAnyPlan, unhurried, ranks_)
                                 .solution;
    if (!has_plan(fastest.status)) return std::nullopt;
    note(fastest, peak_of(fastest));
    ChainCache chains;
    const RecipeSolver solver(model_, chains, {});
    for (const NamedRecipe& recipe : baselines_for(model_)) {
      if (const auto priced = solver.price(recipe))
        note(priced->solution, peak_of(priced->solution));
    }
    bisect();
    InfeasibilityReport infeasibility{enough_, proved_too_little_,
                                      break_down(model_, smallest_, ranks_).memory,
                                      largest_at_peak(model_, smallest_)};
    // Its gradients may take as much again.
    const Bytes copies = model_.trains_anything() ? 2 : 1;
    if (const std::optional<Holder> whole = largest_whole_operator_over_limit(model_, smallest_);
        whole && copies * whole->bytes >= enough_ - model_.deployment().memory_limit) {
      infeasibility.whole_operator = whole;
    }
    infeasibility.is_cut_short = settings_.deadline.has_passed(ranks_);
    return Explanation{std::move(infeasibility), smallest_};
  }

 private:
  Solution any_plan_within(const TimeModel& model, Bytes limit) const {
    return Formulation(model, {.memory_limit = limit}).solve(kAnyPlan, settings_, ranks_).solution;
  }

  Bytes peak_of(const Solution& solution) const {
    return break_down(model_, solution.strategies, ranks_).peak_memory();
  }

  // The user is told to try `limit`, so it must be one under which a search has found a plan. The
  // plan's own peak may be lower, but a search under that limit might miss it.
  void note(const Solution& solution, Bytes limit) {
    if (limit >= enough_) return;
    enough_ = limit;
    smallest_ = solution.strategies;
  }

  bool probe(Bytes limit) {
    const Solution solution = any_plan_within(model_, limit);
    if (has_plan(solution.status)) note(solution, limit);
    if (solution.status == Status::infeasible)
      proved_too_little_ = std::max(proved_too_little_, limit);
    return has_plan(solution.status);
  }

  void bisect() {
    constexpr double kPrecision = 1.002;
    constexpr double kWidestStep = 2;
    auto low = static_cast<double>(model_.deployment().memory_limit);
    const auto peak = [&] { return peak_of({Status::feasible, smallest_, 0, 0, ""}); };
    for (auto high = static_cast<double>(peak()); high > kPrecision * low + 1;) {
      if (settings_.deadline.has_passed(ranks_)) return;
      const double middle = std::ceil(std::max(std::sqrt(low * high), high / kWidestStep));
      if (probe(static_cast<Bytes>(middle))) {
        high = static_cast<double>(peak());
      } else {
        low = middle;
      }
    }
    if (peak() < enough_) probe(peak());
    // The limit itself may be what an earlier explanation has told the user to try.
    const Bytes limit = model_.deployment().memory_limit;
    if (proved_too_little_ > 0 || enough_ <= limit) return;
    if (const Solution plan = any_plan_within(model_, limit); has_plan(plan.status))
      note(plan, limit);
  }

  const TimeModel& model_;
  SearchSettings settings_;
  const Communicator& ranks_;
  Bytes enough_ = kNoMemoryLimit;
  Bytes proved_too_little_ = 0;
  std::vector<Strategy> smallest_;
};

// Returns one pin without which there is a plan, or all pins if it takes dropping several.
std::vector<std::string> pins_to_blame(const PlannerInput& input, const Deployment& deployment,
                                       const LeastMemorySearch& search) {
  const auto fits_with = [&](std::vector<std::string> pins) {
    Deployment changed = deployment;
    changed.pins = std::move(pins);
    return search.fits(*input.price(changed)->timed(), deployment.memory_limit);
  };
  if (deployment.pins.empty() || !fits_with({})) return {};
  for (const std::string& pin : deployment.pins) {
    std::vector<std::string> others = deployment.pins;
    std::erase(others, pin);
    if (others.empty() || fits_with(others)) return {pin};
  }
  return deployment.pins;
}

}  // namespace

std::optional<Explanation> explain_infeasibility(const PlannerInput& input, const TimeModel& model,
                                                 const SearchSettings& settings,
                                                 const Communicator& ranks) {
  LeastMemorySearch search(model, settings, ranks);
  std::vector<std::string> pins = pins_to_blame(input, model.deployment(), search);
  std::optional<Explanation> explanation = search.run();
  if (explanation) explanation->report.pins = std::move(pins);
  return explanation;
}

std::string infeasibility_text(const InfeasibilityReport& infeasibility, const Plan& plan) {
  const auto text = [](Bytes bytes) { return bytes_text(static_cast<double>(bytes)); };
  const auto fullest = std::ranges::max_element(infeasibility.memory);
  std::string reason = fmt::format(
      "{} the memory limit of {}; the least found to suffice is {} (--memory {}), which is {} "
      "more, and {} of it is {}",
      plan.status == Status::infeasible ? "nothing fits" : "no plan was found within",
      text(plan.memory_limit), text(infeasibility.least_memory), infeasibility.least_memory,
      text(infeasibility.least_memory - plan.memory_limit), text(*fullest),
      name_of(static_cast<MemoryKind>(fullest - infeasibility.memory.begin())));
  if (const std::optional<Holder>& whole = infeasibility.whole_operator) {
    reason += fmt::format(
        "; a cause is the operator '{}', which runs whole on every device with {} of operands",
        whole->name, text(whole->bytes));
  }
  if (infeasibility.is_cut_short) reason += "; time ran out, so less may do";
  if (infeasibility.pins.empty()) return reason;
  return fmt::format("{}; there is a plan without --pin '{}'", reason,
                     fmt::join(infeasibility.pins, "' and --pin '"));
}

}  // namespace shardwright
