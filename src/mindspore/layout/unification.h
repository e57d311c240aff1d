#pragma once

#include <optional>

#include "mindspore/layout/grid_layout.h"

namespace shardwright {

// Two layouts with one device matrix and one shape.
struct UnifiedLayouts {
  GridLayout from;
  GridLayout to;
};

// Rewrites two layouts onto the coarsest grid and shape that refine both, so that every device
// keeps its elements in their order. There is none for a pair that MindSpore calls non-expandable.
// Both are valid, lie on equally many devices, and hold equally many elements.
//
// Axes and dimensions of size 1 are dropped. A tensor of one element or of none becomes a whole
// one of shape [1] or [0].
std::optional<UnifiedLayouts> unify(const GridLayout& from, const GridLayout& to);

}  // namespace shardwright
