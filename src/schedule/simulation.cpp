#include "schedule/simulation.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <stdexcept>

namespace shardwright {
namespace {

// The passes come first, in the order of their enumeration.
constexpr std::array kActivityFields{&PartActivities::forward, &PartActivities::backward,
                                     &PartActivities::weight_gradient, &PartActivities::send,
                                     &PartActivities::send_back};
constexpr std::uint32_t kSendField = 3;
constexpr std::uint32_t kSendBackField = 4;

}  // namespace

// Goes round the stages, and takes from each the items whose inputs are there.
class ScheduleSimulation::Builder {
 public:
  Builder(const Schedule& schedule, std::vector<Activity>& activities)
      : schedule_(schedule),
        activities_(activities),
        inputs_(schedule.part_count() * schedule.micro_batches),
        last_on_stage_(schedule.stages) {}

  void run() {
    std::vector<std::vector<Item>> left;  // Each stage's next item is at the back.
    for (std::uint32_t stage = 0; stage < schedule_.stages; ++stage) {
      std::ranges::reverse(left.emplace_back(schedule_.items_of(stage)));
    }
    for (std::int64_t i = 0; i < schedule_.micro_batches; ++i) inputs_[i][0] = 0;
    while (!std::ranges::all_of(left, &std::vector<Item>::empty)) {
      const std::size_t count = activities_.size();
      for (std::vector<Item>& items : left) {
        for (; !items.empty() && input_of(items.back()); items.pop_back()) add(items.back());
      }
      if (activities_.size() == count) throw std::logic_error("a schedule deadlocks");
      std::ranges::reverse(left);  // Gradients flow the other way.
    }
  }

 private:
  std::optional<std::uint32_t>& input_of(Item item) {
    return inputs_[item.part * schedule_.micro_batches + item.micro_batch]
                  [static_cast<std::size_t>(item.pass)];
  }

  std::uint32_t append(std::uint32_t part, std::uint32_t field, std::uint32_t& last,
                       std::uint32_t input) {
    activities_.push_back({part, field, last, input});
    return last = activities_.size() - 1;
  }

  void add(Item item) {
    const auto [pass, part, micro_batch] = item;
    const std::uint32_t done =
        append(part, static_cast<std::uint32_t>(pass), last_on_stage_[schedule_.stage_of(part)],
               input_of(item).value());
    if (pass == Pass::forward && part + 1 == schedule_.part_count()) {
      input_of({Pass::backward, part, micro_batch}) = done;
    } else if (pass == Pass::forward) {
      hand_over(done, part, {pass, part + 1, micro_batch});
    } else if (pass == Pass::backward) {
      input_of({Pass::weight_gradient, part, micro_batch}) = done;
      if (part > 0) hand_over(done, part, {pass, part - 1, micro_batch});
    }
  }

  void hand_over(std::uint32_t done, std::uint32_t part, Item next) {
    const std::pair link(schedule_.stage_of(part), schedule_.stage_of(next.part));
    input_of(next) = link.first == link.second
                         ? done
                         : append(std::max(part, next.part),
                                  next.pass == Pass::forward ? kSendField : kSendBackField,
                                  last_on_link_[link], done);
  }

  const Schedule& schedule_;
  std::vector<Activity>& activities_;
  // By part, micro-batch and pass: the activity that the item waits for, once that has been added.
  std::vector<std::array<std::optional<std::uint32_t>, 3>> inputs_;
  std::vector<std::uint32_t> last_on_stage_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> last_on_link_;
};

ScheduleSimulation::ScheduleSimulation(const Schedule& schedule) {
  Builder(schedule, activities_).run();
}

std::vector<double> ScheduleSimulation::end_seconds(std::span<const PartActivities> seconds) const {
  std::vector<double> ends(activities_.size());
  for (std::size_t i = 1; i < ends.size(); ++i) {
    const Activity& one = activities_[i];
    ends[i] = std::max(ends[one.after_own], ends[one.after_input]) +
              seconds[one.part].*kActivityFields[one.field];
  }
  return ends;
}

ScheduleSimulation::CriticalPath ScheduleSimulation::critical_path(
    std::span<const PartActivities> seconds) const {
  const std::vector<double> ends = end_seconds(seconds);
  std::size_t at = std::ranges::max_element(ends) - ends.begin();
  CriticalPath path{ends[at], std::vector<PartActivities>(seconds.size())};
  while (at > 0) {
    const Activity& one = activities_[at];
    path.counts[one.part].*kActivityFields[one.field] += 1;
    at = ends[one.after_own] >= ends[one.after_input] ? one.after_own : one.after_input;
  }
  return path;
}

std::vector<TimedItem> ScheduleSimulation::timeline(std::span<const PartActivities> seconds) const {
  const std::vector<double> ends = end_seconds(seconds);
  std::vector<std::array<std::uint32_t, kSendField>> counts(seconds.size());
  std::vector<TimedItem> items;
  for (std::size_t i = 1; i < ends.size(); ++i) {
    const Activity& one = activities_[i];
    if (one.field >= kSendField) continue;
    items.push_back({{static_cast<Pass>(one.field), one.part, counts[one.part][one.field]++},
                     std::max(ends[one.after_own], ends[one.after_input]),
                     ends[i]});
  }
  return items;
}

}  // namespace shardwright
