#include "schedule/in_flight.h"

#include <algorithm>
#include <functional>
#include <map>

namespace shardwright {
namespace {

using Counts = std::vector<std::int64_t>;

// Calls `visit(item, others_in_flight)` for the forward and backward passes of a stage. Once the
// pipeline is full a schedule repeats itself, so only GPipe needs all of its micro-batches.
void walk(Schedule schedule, std::uint32_t stage, const auto& visit) {
  constexpr std::int64_t kEnoughGroups = 4;
  if (schedule.kind != ScheduleKind::gpipe) {
    schedule.micro_batches =
        std::min(schedule.micro_batches, kEnoughGroups * schedule.group_size());
  }
  Counts in_flight(schedule.chunks);
  const std::vector<Item> items = schedule.items_of(stage);
  for (const Item& item : items) {
    std::int64_t& own = in_flight[schedule.chunk_of(item.part)];
    if (item.pass != Pass::forward) --own;
    if (item.pass != Pass::weight_gradient) visit(item, in_flight);
    const bool is_kept = item.pass == Pass::forward
                             ? schedule.has_backward
                             : item.pass == Pass::backward && schedule.splits_backward();
    if (is_kept) ++own;
  }
}

bool is_midway(const Counts& before, const Counts& middle, const Counts& after) {
  for (std::size_t i = 0; i < middle.size(); ++i) {
    if (before[i] + after[i] != 2 * middle[i]) return false;
  }
  return true;
}

bool is_no_fuller(const Moment& one, const Moment& other) {
  return one.part == other.part && one.pass == other.pass &&
         std::ranges::equal(one.others_in_flight, other.others_in_flight, std::less_equal{});
}

}  // namespace

// Memory is linear in the counts, so along a run of equal changes it peaks at one of the ends.
std::vector<Moment> fullest_moments(const Schedule& schedule, std::uint32_t stage) {
  std::vector<Moment> all;
  walk(schedule, stage, [&](const Item& item, const Counts& others) {
    all.push_back({item.part, item.pass, others});
  });
  std::vector<bool> is_inner(all.size());
  std::map<std::pair<std::uint32_t, Pass>, std::vector<std::size_t>> by_kind;
  for (std::size_t i = 0; i < all.size(); ++i) {
    std::vector<std::size_t>& earlier = by_kind[{all[i].part, all[i].pass}];
    if (earlier.size() > 1) {
      is_inner[earlier.back()] =
          is_midway(all[earlier.end()[-2]].others_in_flight, all[earlier.back()].others_in_flight,
                    all[i].others_in_flight) &&
          all[i].others_in_flight != all[earlier.back()].others_in_flight;
    }
    earlier.push_back(i);
  }
  std::vector<Moment> fullest;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto covers = [&](const Moment& other) { return is_no_fuller(all[i], other); };
    if (is_inner[i] || std::ranges::any_of(fullest, covers)) continue;
    std::erase_if(fullest, [&](const Moment& other) { return is_no_fuller(other, all[i]); });
    fullest.push_back(all[i]);
  }
  return fullest;
}

Counts most_even_in_flight(const Schedule& schedule, std::uint32_t stage) {
  if (schedule.kind == ScheduleKind::gpipe) {
    return {schedule.has_backward ? schedule.micro_batches : 1};
  }
  Counts best;
  Counts best_rising;
  walk(schedule, stage, [&](const Item& item, Counts counts) {
    ++counts[schedule.chunk_of(item.part)];
    if (!best.empty() && std::ranges::min(counts) < best_rising.front()) return;
    Counts rising = counts;
    std::ranges::sort(rising);
    if (rising <= best_rising) return;
    best = std::move(counts);
    best_rising = std::move(rising);
  });
  return best;
}

}  // namespace shardwright
