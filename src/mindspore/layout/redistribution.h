#pragma once

#include <string_view>
#include <vector>

#include "mindspore/layout/grid_layout.h"

// Redistribution is MindSpore's resharding from one GridLayout to another. Both layouts must be
// valid, lie on equally many devices, and hold equally many elements.
namespace shardwright {

struct RedistributionStep {
  enum class Kind : std::uint8_t { split, permute, concat };

  Kind kind = Kind::split;
  std::int64_t from_dimension = GridLayout::kWhole;  // Loses the axis; kWhole in a split.
  std::int64_t to_dimension = GridLayout::kWhole;    // Gains the axis; kWhole in a concat.
  std::int64_t device_axis = 0;                      // Counted from the right.
  std::int64_t group = 1;                            // The size of that axis.

  bool operator==(const RedistributionStep&) const = default;
};
std::string_view name_of(RedistributionStep::Kind kind);

struct Redistribution {
  // The two layouts, rewritten onto one device matrix and one shape. If that is impossible,
  // MindSpore calls the pair not expandable. Each layout then stays in its normal form, and the
  // steps gather `from` completely and split the result as `to`.
  GridLayout from;
  GridLayout to;
  bool is_expandable = true;
  boost::container::small_vector<RedistributionStep, 16> steps;
  bool reshapes_before = false;
  bool reshapes_between = false;  // Between the concats and the splits, if not expandable.
  bool reshapes_after = false;
};

struct RedistributionRules {
  bool uses_all_to_all = false;
  // True for a Reshape operator, which emits a Reshape even if nothing changes.
  bool is_reshape_operator = false;
};

Redistribution redistribute(const GridLayout& from, const GridLayout& to,
                            RedistributionRules rules);

// The MindSpore operators that carry out a redistribution, such as "Reshape", "AllGather" and
// "StridedSlice", in the order in which they run.
std::vector<std::string_view> operators_of(const Redistribution& redistribution);

// What a redistribution costs by MindSpore's formulas, quirks included. The unit is elements.
struct RedistributionCost {
  double forward = 0;
  double backward = 0;
  double computation = 0;
  double memory = 0;
};
RedistributionCost cost_of(const Redistribution& redistribution);

}  // namespace shardwright
