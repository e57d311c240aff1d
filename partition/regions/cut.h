#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "problem/source.h"

namespace shardwright {

using RegionId = std::uint32_t;
// Marks a separator: a node that belongs to no region, and through which regions are connected.
inline constexpr RegionId kSeparator = std::numeric_limits<RegionId>::max();

// How many regions to cut a problem into. The count never depends on the number of ranks, so
// neither does the plan.
RegionId default_region_count(const Topology& topology);

// The region of each node, or kSeparator. No edge joins two regions; a region may be empty.
std::vector<RegionId> cut_into_regions(const Topology& topology, RegionId region_count);

// The most separators that any one region of such a cut touches.
std::size_t widest_boundary(const Topology& topology, std::span<const RegionId> regions);

}  // namespace shardwright
