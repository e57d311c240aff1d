// Compares the choice of resharding paths with an exhaustive one.
#include <limits>
#include <map>

#include "cli/planning.h"
#include "cost/time/resharding_planner.h"
#include "hardware/presets.h"

namespace shardwright {
namespace {

// For each peak that some path from one layout to another has, the least time of such a path.
using TimeByPeak = std::map<Bytes, double>;

// Bellman-Ford over the states (layout, peak so far), on a tensor without partial sums at its
// start.
std::map<Layout, TimeByPeak> all_paths_from(const Layout& start, const Shape& shape,
                                            const Network& network) {
  const auto bytes_of = [&](const Layout& layout) {
    return 4 * piece_elements(shape, layout, network.mesh());
  };
  std::map<Layout, TimeByPeak> found{{start, {{0, 0.0}}}};
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const auto& [layout, times] : std::map(found)) {
      for (const ReshardingStep& step : steps_from(layout, shape, network.mesh())) {
        const Bytes before = bytes_of(layout);
        const Bytes after = bytes_of(step.result);
        const double step_seconds = network.seconds(
            {step.collective, step.axes, static_cast<double>(std::max(before, after))});
        const bool is_in_place = step.collective == Collective::local && before == after;
        for (const auto& [peak, seconds] : times) {
          const Bytes new_peak =
              is_in_place ? peak : std::max(peak, after + (peak > 0 ? before : 0));
          double& known = found[step.result].try_emplace(new_peak, 1e9).first->second;
          has_changed |= seconds + step_seconds < known;
          known = std::min(known, seconds + step_seconds);
        }
      }
    }
  }
  return found;
}

TEST(SlowerPaths, ThePlannerFindsTheFastestPathWithinEveryPeak) {
  const Shape shape{512, 512};
  const Network network(Mesh::parse("a=2,b=8"), cluster_named("h100", 1));
  const ReshardingPlanner planner(shape, 4, network);
  int trade_offs = 0;
  for (const Layout& start : all_layouts(shape, network.mesh(), false, 100)) {
    for (const auto& [end, times] : all_paths_from(start, shape, network)) {
      const LayoutId from = planner.id_of(start);
      const LayoutId to = planner.id_of(end);
      EXPECT_EQ(planner.smallest_from(from)->at(to).peak_bytes, times.begin()->first);
      EXPECT_EQ(planner.least_peak_between(from, to), times.begin()->first);
      double least = std::numeric_limits<double>::infinity();
      for (const auto& [peak, seconds] : times) {
        least = std::min(least, seconds);
        EXPECT_DOUBLE_EQ(planner.between(from, to, peak).seconds, least);
      }
      if (least < times.begin()->second) ++trade_offs;
    }
  }
  EXPECT_GT(trade_offs, 0);
}

using PlansOnSlowerPaths = SolvingTest;

// A Softmax between a pinned input and a pinned output, in inference. At its one time point, memory
// holds the input, the result, and the buffers of both reshardings.
TEST_F(PlansOnSlowerPaths, AreOptimalUnderEveryLimit) {
  const Shape shape{512, 512};
  const Network network(Mesh::parse("a=2,b=8"), cluster_named("h100", 1));
  const auto bytes_of = [&](const Layout& layout) {
    return 4 * piece_elements(shape, layout, network.mesh());
  };
  const Layout input = Layout().with(0b10, 0);
  const Layout output = Layout().with(0b11, 0);
  std::map<Layout, TimeByPeak> from_input = all_paths_from(input, shape, network);
  std::multimap<Bytes, double> plans;
  for (const AxisSet axes : {0b00, 0b01, 0b10, 0b11}) {
    const Layout used = Layout().with(axes, 0);
    const double compute_seconds = 2 * static_cast<double>(bytes_of(used)) / (3.35e12 * 0.75);
    const TimeByPeak to_output = all_paths_from(used, shape, network)[output];
    for (const auto& [first_peak, first_seconds] : from_input[used]) {
      for (const auto& [second_peak, second_seconds] : to_output) {
        plans.emplace(bytes_of(input) + bytes_of(used) + first_peak + second_peak,
                      first_seconds + compute_seconds + second_seconds);
      }
    }
  }
  const auto solve_under = [&](Bytes limit) {
    return solve(
        Net().input("x", shape).op("y", "Softmax", {"x"}),
        fmt::format("--mesh a=2,b=8 --phase inference --pin x=b,_ --pin y=a+b,_ --memory {}{}",
                    limit, kFlatRates));
  };
  double least = std::numeric_limits<double>::infinity();
  int optima = 0;
  for (auto plan = plans.begin(); plan != plans.end(); plan = plans.upper_bound(plan->first)) {
    const double before = least;
    for (auto same = plan; same != plans.upper_bound(plan->first); ++same)
      least = std::min(least, same->second);
    if (least == before) continue;
    const json::object found = solve_under(plan->first);
    EXPECT_EQ(found.at("status"), "optimal") << plan->first;
    EXPECT_NEAR(figure(found, "/cost"), least, 1e-11) << plan->first;
    ++optima;
  }
  EXPECT_GT(optima, 1);
  EXPECT_EQ(solve_under(plans.begin()->first - 1).at("status"), "infeasible");
}

}  // namespace
}  // namespace shardwright
