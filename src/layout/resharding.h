#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "layout/layout.h"

namespace shardwright {

// `local` needs no communication: it keeps a slice, or passes a value off as a partial sum.
enum class Collective : std::uint8_t { local, all_gather, all_to_all, reduce_scatter, all_reduce };
inline constexpr std::size_t kCollectiveCount = 5;
std::string_view name_of(Collective collective);

// One step from a layout to another, taken by each group of devices that differ only along `axes`.
struct ReshardingStep {
  Collective collective = Collective::local;
  AxisSet axes = 0;
  Layout result;
};

// Every step that can be taken from a layout.
std::vector<ReshardingStep> steps_from(const Layout& layout, std::span<const std::int64_t> shape,
                                       const Mesh& mesh);

}  // namespace shardwright
