#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// Pipeline schedules: the order in which each stage works through the micro-batches.
namespace shardwright {

enum class ScheduleKind : std::uint8_t { gpipe, one_f_one_b, interleaved, zb_h1, zb_v, zb_2p };
inline constexpr std::size_t kScheduleKindCount = 6;

std::string_view name_of(ScheduleKind kind);

// The zero-bubble schedules put off the weights' gradients, and run them as a pass of their own.
enum class Pass : std::uint8_t { forward, backward, weight_gradient };

// One pass of one micro-batch through one part.
struct Item {
  Pass pass = Pass::forward;
  std::uint32_t part = 0;
  std::uint32_t micro_batch = 0;

  bool operator==(const Item&) const = default;
};

// A model is cut into `stages * chunks` consecutive parts, and each stage runs `chunks` of them.
struct Schedule {
  ScheduleKind kind = ScheduleKind::one_f_one_b;
  std::uint32_t stages = 1;
  std::uint32_t chunks = 1;
  std::int64_t micro_batches = 1;
  bool has_backward = true;

  std::uint32_t part_count() const { return stages * chunks; }
  std::uint32_t stage_of(std::uint32_t part) const {
    return kind == ScheduleKind::zb_v && part >= stages ? 2 * stages - 1 - part : part % stages;
  }
  std::uint32_t chunk_of(std::uint32_t part) const { return part / stages; }
  std::uint32_t part_of(std::uint32_t stage, std::uint32_t chunk) const;
  bool splits_backward() const {
    return kind == ScheduleKind::zb_h1 || kind == ScheduleKind::zb_v || kind == ScheduleKind::zb_2p;
  }
  // How many forward passes a stage of one chunk warms up with for each later stage. If it splits
  // the backward pass, it also puts off as many weight gradients for each earlier stage.
  std::int64_t lead_per_stage() const { return kind == ScheduleKind::zb_2p ? 2 : 1; }
  // How many micro-batches an interleaved stage takes through one chunk before it turns to the
  // next.
  std::int64_t group_size() const;

  // Whether the kind has an order for these numbers of chunks and micro-batches.
  bool is_defined() const;
  // The stage's items, in the order in which it runs them.
  std::vector<Item> items_of(std::uint32_t stage) const;

  auto operator<=>(const Schedule&) const = default;
};

}  // namespace shardwright
