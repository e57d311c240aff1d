#include "schedule/schedule.h"

#include <algorithm>
#include <array>
#include <initializer_list>

namespace shardwright {
namespace {

// Builds one stage's list. Each pass of each chunk takes the micro-batches in rising order, so an
// item is named by its pass and chunk alone.
class ItemList {
 public:
  struct Turn {
    Pass pass = Pass::forward;
    std::int64_t chunk = 0;
  };

  ItemList(const Schedule& schedule, std::uint32_t stage)
      : schedule_(schedule), stage_(stage), counts_(schedule.chunks) {}

  // Leaves out the turns that have run out of micro-batches.
  void repeat(std::int64_t times, std::initializer_list<Turn> turns) {
    for (; times > 0; --times) {
      for (const auto& [pass, chunk] : turns) {
        std::uint32_t& count = counts_[chunk][static_cast<std::size_t>(pass)];
        if (count == schedule_.micro_batches) continue;
        items.push_back({pass, schedule_.part_of(stage_, chunk), count++});
      }
    }
  }

  std::vector<Item> items;

 private:
  const Schedule& schedule_;
  std::uint32_t stage_;
  std::vector<std::array<std::uint32_t, 3>> counts_;  // By chunk and pass.
};

constexpr ItemList::Turn kF{Pass::forward};
constexpr ItemList::Turn kB{Pass::backward};
constexpr ItemList::Turn kW{Pass::weight_gradient};

void list_interleaved(const Schedule& schedule, std::int64_t later_stages, ItemList& list) {
  const std::int64_t chunks = schedule.chunks;
  const std::int64_t group = schedule.group_size();
  const std::int64_t count = schedule.micro_batches * chunks;
  const std::int64_t warm_up = std::min(count, 2 * later_stages + (chunks - 1) * group);
  for (std::int64_t i = 0; i < count + warm_up; ++i) {
    if (i < count) list.repeat(1, {{Pass::forward, i / group % chunks}});
    if (i >= warm_up)
      list.repeat(1, {{Pass::backward, chunks - 1 - (i - warm_up) / group % chunks}});
  }
}

// A stage's first chunk is on the way down the V, and its second on the way back up.
void list_zb_v(const Schedule& schedule, std::int64_t stage, ItemList& list) {
  constexpr ItemList::Turn kUpF{Pass::forward, 1};
  constexpr ItemList::Turn kUpB{Pass::backward, 1};
  constexpr ItemList::Turn kUpW{Pass::weight_gradient, 1};
  const std::int64_t stages = schedule.stages;
  list.repeat(2 * (stages - stage) - 1, {kF});
  list.repeat(stage, {kUpF, kF});
  list.repeat(stages - stage, {kUpF, kUpB, kUpW});
  list.repeat(std::max(schedule.micro_batches, 2 * stages - 1) - stages,
              {kF, kB, kW, kUpF, kUpB, kUpW});
  list.repeat(stage, {kB, kUpB});
  list.repeat(stages - stage, {kB, kW});
  list.repeat(stage, {kUpW});
  list.repeat(stage, {kW});
}

}  // namespace

std::string_view name_of(ScheduleKind kind) {
  constexpr std::array<std::string_view, kScheduleKindCount> kNames{"gpipe", "1f1b", "interleaved",
                                                                    "zb-h1", "zb-v", "zb-2p"};
  return kNames[static_cast<std::size_t>(kind)];
}

std::uint32_t Schedule::part_of(std::uint32_t stage, std::uint32_t chunk) const {
  return kind == ScheduleKind::zb_v && chunk == 1 ? 2 * stages - 1 - stage : chunk * stages + stage;
}

// PyTorch's rule. Where the stages divide the micro-batches, it is Megatron's too.
std::int64_t Schedule::group_size() const {
  return micro_batches / std::max<std::int64_t>(micro_batches / stages, 1);
}

bool Schedule::is_defined() const {
  if (!has_backward) return kind == ScheduleKind::gpipe && chunks == 1;
  if (kind == ScheduleKind::interleaved) {
    return chunks > 1 && micro_batches % std::max<std::int64_t>(micro_batches / stages, 1) == 0;
  }
  return chunks == (kind == ScheduleKind::zb_v ? 2 : 1);
}

std::vector<Item> Schedule::items_of(std::uint32_t stage) const {
  ItemList list(*this, stage);
  const std::int64_t later_stages = stages - 1 - stage;
  switch (kind) {
    case ScheduleKind::gpipe:
      list.repeat(micro_batches, {kF});
      list.repeat(has_backward ? micro_batches : 0, {kB});
      break;
    case ScheduleKind::one_f_one_b:
      list.repeat(later_stages, {kF});
      list.repeat(micro_batches, {kF, kB});
      break;
    case ScheduleKind::interleaved:
      list_interleaved(*this, later_stages, list);
      break;
    case ScheduleKind::zb_h1:
    case ScheduleKind::zb_2p:
      list.repeat(lead_per_stage() * later_stages, {kF});
      list.repeat(lead_per_stage() * stage, {kF, kB});
      list.repeat(micro_batches, {kF, kB, kW});
      break;
    case ScheduleKind::zb_v:
      list_zb_v(*this, stage, list);
      break;
  }
  return std::move(list.items);
}

}  // namespace shardwright
