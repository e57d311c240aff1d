#include "io/report/timeline_data.h"

#include <algorithm>
#include <boost/json.hpp>
#include <cmath>

#include "schedule/simulation.h"

namespace shardwright {
namespace {

namespace json = boost::json;

double seconds_or_zero(const JsonField& object, std::string_view key) {
  const std::optional<JsonField> field = object.find(key);
  if (field && field->number() < 0) field->reject("a number of 0 or more");
  return field ? field->number() : 0;
}

// A plan's backward time includes the weight gradients that the schedule puts off.
PartActivities read_part_seconds(const JsonField& part) {
  const double deferred = seconds_or_zero(part, "deferred_seconds");
  return {.forward = seconds_or_zero(part, "forward_seconds"),
          .backward = std::max(seconds_or_zero(part, "backward_seconds") - deferred, 0.0),
          .weight_gradient = deferred,
          .send = seconds_or_zero(part, "send_seconds"),
          .send_back = seconds_or_zero(part, "send_back_seconds")};
}

// More passes than this would make the boxes too thin to see, or the page slow.
std::size_t most_passes_in_window(const Schedule& schedule) {
  constexpr std::size_t kMostInLane = 200;
  constexpr std::size_t kMostInAllLanes = 3200;
  return std::min(kMostInLane * schedule.stages, kMostInAllLanes);
}

json::object window_object(double from_seconds, double to_seconds,
                           std::span<const TimedItem> passes) {
  json::array rows;
  for (const auto& [item, start_seconds, end_seconds] : passes) {
    rows.push_back({static_cast<int>(item.pass), item.part, item.micro_batch, start_seconds});
  }
  return {{"from", from_seconds}, {"to", to_seconds}, {"passes", std::move(rows)}};
}

// A window has every pass that overlaps it, so a gap in a lane is always a real wait.
json::array windows_of(std::vector<TimedItem> passes, std::size_t most, double makespan_seconds) {
  json::array windows;
  if (passes.size() <= 2 * most) {
    windows.push_back(window_object(0, makespan_seconds, passes));
    return windows;
  }
  const std::span<const TimedItem> first(passes.data(), most);
  std::ranges::stable_sort(passes, std::less{}, &TimedItem::start_seconds);
  windows.push_back(window_object(0, passes[most].start_seconds, first));
  std::ranges::stable_sort(passes, std::greater{}, &TimedItem::end_seconds);
  windows.push_back(window_object(passes[most].end_seconds, makespan_seconds, first));
  return windows;
}

}  // namespace

json::value timeline_data(const JsonField& pipeline, const Schedule& schedule) {
  constexpr double kRelativeRounding = 1e-6;
  const std::vector<PartActivities> parts = read_each(pipeline["parts"], read_part_seconds);
  if (parts.size() != schedule.part_count() || !schedule.is_defined() ||
      !ScheduleSimulation::can_simulate(schedule)) {
    return nullptr;
  }
  std::vector<TimedItem> passes = ScheduleSimulation(schedule).timeline(parts);
  const double makespan = std::ranges::max(passes, {}, &TimedItem::end_seconds).end_seconds;
  const double claimed = seconds_or_zero(pipeline, "makespan_seconds");
  if (std::abs(makespan - claimed) > kRelativeRounding * claimed) return nullptr;

  json::object timeline{{"pass_count", passes.size()}};
  json::array& seconds = timeline["seconds_by_part"].emplace_array();
  for (const PartActivities& part : parts) {
    seconds.push_back({part.forward, part.backward, part.weight_gradient});
  }
  timeline["windows"] = windows_of(std::move(passes), most_passes_in_window(schedule), makespan);
  return timeline;
}

}  // namespace shardwright
