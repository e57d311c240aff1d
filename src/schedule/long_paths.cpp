#include "schedule/long_paths.h"

#include <algorithm>

namespace shardwright {
namespace {

constexpr PassCounts all_passes(double count) { return {count, count, count}; }

constexpr PassCounts kRoundTrip = all_passes(1);
constexpr PassCounts kWayThere{1, 0, 0};
constexpr PassCounts kRoundTripWithoutWeights{1, 1, 0};

// Beside the path that stays on the stage, a path may follow a micro-batch from its forward pass to
// the last stage and back. Meanwhile it misses the `in_flight - 1` others that the stage holds.
std::vector<LongPath> paths_of_1f1b(std::int64_t count, std::int64_t in_flight) {
  const std::int64_t detours = (count - 1) / in_flight;
  const auto own = [](std::int64_t halves) { return all_passes(static_cast<double>(halves) / 2); };
  std::vector<LongPath> paths{
      {.before = kRoundTrip, .own = own(2 * count)},
      // The mean of the paths with one detour, on the first micro-batch and on the last.
      {.before = kRoundTrip, .own = own(2 * count + 1 - in_flight), .after = kRoundTrip}};
  if (detours == 0) return paths;
  paths.push_back({.before = kRoundTrip,
                   .own = own(2 * (count - detours * (in_flight - 1))),
                   .after = all_passes(static_cast<double>(detours + 1))});
  return paths;
}

}  // namespace

std::vector<LongPath> long_paths_through(const Schedule& schedule, std::uint32_t part) {
  const auto count = static_cast<double>(schedule.micro_batches);
  const PassCounts every = all_passes(count);
  const std::int64_t stage = schedule.stage_of(part);
  const std::int64_t lead = schedule.lead_per_stage();
  // The forward passes before the stage's first backward pass, if it has one chunk.
  const std::int64_t in_flight =
      std::min(schedule.micro_batches, lead * (schedule.stages - 1 - stage) + 1);
  const auto all_but = [&](std::int64_t some) {
    return std::max(count - static_cast<double>(some), 0.0);
  };
  switch (schedule.kind) {
    case ScheduleKind::gpipe:
      return {{.before = kRoundTrip, .own = every, .after = kRoundTrip}};
    case ScheduleKind::one_f_one_b:
      return paths_of_1f1b(schedule.micro_batches, in_flight);
    case ScheduleKind::interleaved:
      return {{kRoundTrip, all_passes(all_but(schedule.group_size())), every}};
    case ScheduleKind::zb_h1:
    case ScheduleKind::zb_2p:
      return {
          {.before = kWayThere, .own = every},
          {.before = kRoundTripWithoutWeights, .own = {count, count, all_but(lead * stage + 1)}},
          {.before = kWayThere,
           .own = {all_but(in_flight - 1), count, count},
           .after = kRoundTripWithoutWeights}};
    case ScheduleKind::zb_v:
      return {{kWayThere, {all_but(2 * (schedule.stages - stage) - 1), count, count}, every},
              {.before = kRoundTripWithoutWeights, .own = {count, count, 0}}};
  }
  return {};
}

}  // namespace shardwright
