#pragma once

#include <string_view>
#include <vector>

#include "mindspore/layout/grid_layout.h"

// MindSpore's way from one GridLayout to another. Both are valid, lie on equally many devices, and
// hold equally many elements.
namespace shardwright {

struct RedistributionStep {
  enum class Kind : std::uint8_t { split, permute, concat };

  Kind kind = Kind::split;
  std::int64_t from_dimension = GridLayout::kWhole;  // Loses the axis; none in a split.
  std::int64_t to_dimension = GridLayout::kWhole;    // Gains it; none in a concat.
  std::int64_t device_axis = 0;                      // From the right.
  std::int64_t group = 1;                            // The size of that axis.

  bool operator==(const RedistributionStep&) const = default;
};
std::string_view name_of(RedistributionStep::Kind kind);

struct Redistribution {
  // The two layouts as the steps see them: on one grid and of one shape. If they are not
  // expandable they keep their own, in normal form; the concats then see `from`, and the splits
  // `to`.
  GridLayout from;
  GridLayout to;
  bool is_expandable = true;
  boost::container::small_vector<RedistributionStep, 16> steps;
  bool reshapes_before = false;
  bool reshapes_between = false;  // The concats and the splits, if not expandable.
  bool reshapes_after = false;
};

struct RedistributionRules {
  bool uses_all_to_all = false;
  bool is_reshape_operator = false;  // That emits a Reshape even if nothing changes.
};

Redistribution redistribute(const GridLayout& from, const GridLayout& to,
                            RedistributionRules rules);

// Such as "Reshape", "AllGather" and "StridedSlice", in the order in which they run.
std::vector<std::string_view> operators_of(const Redistribution& redistribution);

// In elements, with MindSpore's quirks.
struct RedistributionCost {
  double forward = 0;
  double backward = 0;
  double computation = 0;
  double memory = 0;
};
RedistributionCost cost_of(const Redistribution& redistribution);

}  // namespace shardwright
