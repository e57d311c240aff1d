#include "api/progress.h"

#include <fmt/format.h>

#include "base/printable.h"
#include "plan/text/text.h"

namespace shardwright {

Progress describe_progress(const Solution& standing, std::int64_t rounds, double seconds,
                           CostModel model, std::optional<double> cost_unit,
                           std::string_view activity) {
  const auto amount_of = [&](Cost cost) {
    return cost_unit ? Amount(static_cast<double>(cost) * *cost_unit) : Amount(cost);
  };
  const Amount bound = amount_of(standing.lower_bound);
  Progress progress{seconds, rounds, {}, to_double(bound), {}};
  progress.text = fmt::format(
      "{:6.1f} s  {}  ", seconds,
      activity.empty() ? fmt::format("round {}", rounds) : printable(std::string(activity)));
  if (!has_plan(standing.status)) {
    progress.text += standing.status == Status::infeasible
                         ? "no plan exists"
                         : fmt::format("no plan yet  bound {}", amount_text(bound, model));
    return progress;
  }
  const Amount cost = amount_of(standing.cost);
  progress.cost = to_double(cost);
  progress.text += fmt::format("cost {}", amount_text(cost, model));
  if (standing.lower_bound > 0 || activity.empty()) {
    progress.text += fmt::format("  bound {}  gap {:.2f}%", amount_text(bound, model),
                                 100 * gap_between(cost, bound));
  }
  return progress;
}

void remember(Milestone latest, std::vector<Milestone>& history) {
  constexpr std::size_t kMostMilestones = 512;
  const Milestone known = history.empty() ? Milestone() : history.back();
  if (known.cost) latest.cost = std::min(*known.cost, latest.cost.value_or(*known.cost));
  if (latest.cost == known.cost && latest.lower_bound <= known.lower_bound) return;
  if (history.size() == kMostMilestones) {
    for (std::size_t i = 1; i < kMostMilestones / 2; ++i) history[i] = history[2 * i];
    history.resize(kMostMilestones / 2);
  }
  history.push_back(latest);
}

}  // namespace shardwright
