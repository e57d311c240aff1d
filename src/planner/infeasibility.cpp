#include "planner/infeasibility.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "plan/text/text.h"
#include "planner/recipes.h"

namespace shardwright {
namespace {

class Prober {
 public:
  Prober(const TimeModel& model, const SearchSettings& settings, const Communicator& ranks)
      : model_(model), settings_(settings), ranks_(ranks) {
    constexpr std::int64_t kRounds = 12;
    settings_.gap = 1;  // Any plan will do.
    settings_.rounds = kRounds;
  }

  bool fits(const TimeModel& model, Bytes limit) const {
    return has_plan(Posed(model, limit).solve(settings_, ranks_).status);
  }

  std::optional<Shortfall> run() {
    SearchSettings unhurried = settings_;
    unhurried.deadline = {};
    const Solution fastest = relaxed(model_)->solve(unhurried, ranks_);
    if (!has_plan(fastest.status)) return std::nullopt;
    note(fastest, peak_of(fastest));
    for (const NamedRecipe& recipe : baselines_for(model_)) {
      if (const auto tried = try_recipe(model_, recipe))
        note(tried->solution, peak_of(tried->solution));
    }
    bisect();
    Shortfall shortfall{enough_, proved_too_little_, break_down(model_, smallest_, ranks_).memory,
                        largest_at_peak(model_, smallest_)};
    shortfall.is_cut_short = settings_.deadline.has_passed(ranks_);
    return shortfall;
  }

 private:
  Bytes peak_of(const Solution& solution) const {
    return break_down(model_, solution.strategies, ranks_).peak_memory();
  }

  // `limit` is one under which a search really comes to a plan, which its peak need not be.
  void note(const Solution& solution, Bytes limit) {
    if (limit >= enough_) return;
    enough_ = limit;
    smallest_ = solution.strategies;
  }

  bool probe(Bytes limit) {
    const Solution solution = Posed(model_, limit).solve(settings_, ranks_);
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
  }

  const TimeModel& model_;
  SearchSettings settings_;
  const Communicator& ranks_;
  Bytes enough_ = kNoMemoryLimit;
  Bytes proved_too_little_ = 0;
  std::vector<Strategy> smallest_;
};

// One without which there is a plan; or all of them, if only that helps.
std::vector<std::string> pins_to_blame(const Workload& workload, const Deployment& deployment,
                                       const Prober& prober) {
  const auto fits_with = [&](std::vector<std::string> pins) {
    Deployment changed = deployment;
    changed.pins = std::move(pins);
    return prober.fits(*workload.price(changed)->timed(), deployment.memory_limit);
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

std::optional<Shortfall> measure_shortfall(const Workload& workload, const TimeModel& model,
                                           const SearchSettings& settings,
                                           const Communicator& ranks) {
  Prober prober(model, settings, ranks);
  std::vector<std::string> pins = pins_to_blame(workload, model.deployment(), prober);
  std::optional<Shortfall> shortfall = prober.run();
  if (shortfall) shortfall->pins = std::move(pins);
  return shortfall;
}

std::string shortfall_text(const Shortfall& shortfall, const Plan& plan) {
  const auto text = [](Bytes bytes) { return bytes_text(static_cast<double>(bytes)); };
  const auto fullest = std::ranges::max_element(shortfall.memory);
  std::string reason = fmt::format(
      "{} the memory limit of {}; the least found to suffice is {} (--memory {}), which is {} "
      "more, and {} of it is {}",
      plan.status == Status::infeasible ? "nothing fits" : "no plan was found within",
      text(plan.memory_limit), text(shortfall.least_memory), shortfall.least_memory,
      text(shortfall.least_memory - plan.memory_limit), text(*fullest),
      name_of(static_cast<MemoryKind>(fullest - shortfall.memory.begin())));
  if (shortfall.is_cut_short) reason += "; time ran out, so less may do";
  if (shortfall.pins.empty()) return reason;
  return fmt::format("{}; there is a plan without --pin '{}'", reason,
                     fmt::join(shortfall.pins, "' and --pin '"));
}

}  // namespace shardwright
