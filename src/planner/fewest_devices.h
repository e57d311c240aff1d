#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "planner/planner_input.h"
#include "search/search_settings.h"

namespace shardwright {

struct FewestDevices {
  std::optional<std::int64_t> found;  // The least number on which a plan was found.
  std::int64_t least = 1;             // No plan fits on fewer.
  std::int64_t most_tried = 1;
};

struct TimeForTrials {
  std::optional<Clock::time_point> end;
  const std::atomic<bool>* stop_request = nullptr;
};

// Collective. More devices do not always help, since degrees must divide them and the batch. So the
// proof tries every smaller number, from the least that could hold the weights and their state.
// `on_trial` is told each number before it is tried.
FewestDevices find_fewest_devices(const PlannerInput& input, const SearchSettings& settings,
                                  const TimeForTrials& time,
                                  const std::function<void(std::int64_t)>& on_trial,
                                  const Communicator& ranks);

}  // namespace shardwright
