#pragma once

#include <vector>

#include "mindspore/layout/grid_layout.h"
#include "mindspore/model/kinds.h"
#include "mindspore/options/option_values.h"

namespace shardwright::mindspore {

// The layouts of a node's operands under one strategy.
struct Placement {
  std::vector<GridLayout> inputs;
  std::vector<GridLayout> outputs;
  bool sums_across_devices = false;  // True if a summed axis is cut, which leaves partial sums.
};

// The legal strategies, in lexicographic order of their cuts; there may be none. Throws an
// InputError for a pin that is not legal.
std::vector<Placement> list_placements(const NodeKind& kind, std::int64_t devices,
                                       const OptionValues& options);

// Says why list_placements() found no strategy, and what to change.
std::string why_no_placement(const NodeKind& kind, std::int64_t devices,
                             const OptionValues& options);

GridLayout replicated(const Shape& shape, std::int64_t devices);

}  // namespace shardwright::mindspore
