#include "planner/fewest_devices.h"

#include <bit>
#include <map>

#include <numeric>
#include "planner/launch/launcher_search.h"
#include "planner/model_bounds.h"
#include "planner/planner.h"

namespace shardwright {
namespace {

class DeviceTrials {
 public:
  DeviceTrials(const PlannerInput& input, const SearchSettings& settings, const TimeForTrials& time,
               const std::function<void(std::int64_t)>& on_trial, const Communicator& ranks)
      : input_(input),
        settings_(settings),
        time_(time),
        on_trial_(on_trial),
        ranks_(ranks),
        step_(input.pipelines.stages.value_or(1)) {}

  FewestDevices run() {
    ranks_.fail_together([&] { result_.least = least_for_state(); });
    double_until_plan();
    if (!result_.found) return result_;
    bisect_by_nodes();
    bool is_proved = true;
    for (std::int64_t count = result_.least; count < result_.found && has_time(); count += step_) {
      is_proved = status_on(count) == Status::infeasible && is_proved;
      if (is_proved) result_.least = count + step_;
    }
    return result_;
  }

 private:
  bool has_time() const { return !Deadline(time_.end, time_.stop_request).has_passed(ranks_); }

  // Like every number that is tried, it is a multiple of the stages.
  std::int64_t least_for_state() const {
    Deployment plain = input_.deployment;
    plain.pins.clear();  // A pin might name an axis that this mesh lacks.
    const Bytes state = state_bytes(*input_.price(plain)->timed());
    const std::int64_t count = std::max<Bytes>(state - 1, 0) / plain.memory_limit + 1;
    return (std::min(count, Mesh::kMostDevices / step_ * step_) + step_ - 1) / step_ * step_;
  }

  // Beyond a few doublings the state is small, and more devices only split the activations.
  void double_until_plan() {
    constexpr std::int64_t kMostGrowth = 4096;
    const auto first =
        static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(result_.least / step_));
    const std::int64_t most = std::min(kMostGrowth * first * step_, Mesh::kMostDevices);
    result_.most_tried = result_.least;
    for (std::int64_t count = first * step_; count <= most; count *= 2) {
      result_.most_tried = count;
      if (has_plan(status_on(count)) || !has_time()) return;
    }
  }

  // Whole nodes are likely to do, and finding them first leaves a good answer if time runs out.
  void bisect_by_nodes() {
    const std::int64_t unit = std::lcm(step_, input_.deployment.cluster.host_size());
    std::int64_t low = std::max(*result_.found / 2, result_.least - 1) / unit;
    std::int64_t high = (*result_.found + unit - 1) / unit;
    while (high - low > 1 && has_time()) {
      const std::int64_t middle = (low + high) / 2;
      (has_plan(status_on(middle * unit)) ? high : low) = middle;
    }
  }

  Status status_on(std::int64_t count) {
    const auto [known, is_new] = statuses_.try_emplace(count);
    if (is_new) known->second = search_on(count);
    if (has_plan(known->second)) result_.found = std::min(count, result_.found.value_or(count));
    return known->second;
  }

  // A trial ends with its first plan, or after a share of the time that is left.
  Status search_on(std::int64_t count) const {
    constexpr int kSharesOfTime = 4;
    on_trial_(count);
    std::optional<Clock::time_point> end = time_.end;
    if (end) end = Clock::now() + (*end - Clock::now()) / kSharesOfTime;
    SearchSettings settings = settings_;
    settings.deadline = Deadline(end, time_.stop_request);
    const std::unique_ptr<PlanSearch> search = make_search(count, settings);
    while (!has_plan(search->standing().status) && !search->is_finished() &&
           !settings.deadline.has_passed(ranks_)) {
      search->run_round({settings.deadline});
    }
    const Status status = search->standing().status;
    return has_plan(status) || search->is_finished() ? status : Status::unknown;
  }

  std::unique_ptr<PlanSearch> make_search(std::int64_t count,
                                          const SearchSettings& settings) const {
    PlannerInput input = on_devices(input_, count);
    if (input.launcher) return std::make_unique<LauncherSearch>(std::move(input), settings, ranks_);
    return std::make_unique<Planner>(std::move(input), settings, ranks_, [](const std::string&) {});
  }

  const PlannerInput& input_;
  const SearchSettings& settings_;
  const TimeForTrials& time_;
  const std::function<void(std::int64_t)>& on_trial_;
  const Communicator& ranks_;
  std::int64_t step_;
  std::map<std::int64_t, Status> statuses_;
  FewestDevices result_;
};

}  // namespace

FewestDevices find_fewest_devices(const PlannerInput& input, const SearchSettings& settings,
                                  const TimeForTrials& time,
                                  const std::function<void(std::int64_t)>& on_trial,
                                  const Communicator& ranks) {
  return DeviceTrials(input, settings, time, on_trial, ranks).run();
}

}  // namespace shardwright
