#include "mindspore/layout/redistribution.h"

namespace shardwright {
namespace {

using Kind = RedistributionStep::Kind;

constexpr double kAllToAllScale = 2;
constexpr double kGatherScale = 0.5;  // For an all-gather, and for its backward reduce-scatter.
constexpr double kReshapeScale = 2;

void add_local_work(double elements, RedistributionCost& cost) {
  cost.computation += elements;
  cost.memory += elements;
}

void add_collective(const RedistributionStep& step, double slice_elements,
                    RedistributionCost& cost) {
  const double gathered_elements = static_cast<double>(step.group) * slice_elements;
  const bool is_concat = step.kind == Kind::concat;
  cost.forward += is_concat ? kGatherScale * gathered_elements : kAllToAllScale * slice_elements;
  cost.backward += (is_concat ? kGatherScale : kAllToAllScale) * slice_elements;
  if (step.from_dimension == 0) {
    cost.computation += slice_elements;
    cost.memory += is_concat ? gathered_elements : slice_elements;
  } else {
    // The collective, and then a Split and a Concat of all that it gathered.
    add_local_work(slice_elements + 2 * gathered_elements, cost);
  }
  // A quirk of MindSpore: every collective is charged for a split as well.
  add_local_work(slice_elements, cost);
}

}  // namespace

RedistributionCost cost_of(const Redistribution& redistribution) {
  // A quirk of MindSpore: every step is priced on the source's slice, however that has changed.
  const auto slice_elements = static_cast<double>(redistribution.from.slice_elements());
  const double local_elements = redistribution.is_expandable
                                    ? slice_elements
                                    : static_cast<double>(redistribution.from.elements());
  RedistributionCost cost;
  for (const RedistributionStep& step : redistribution.steps) {
    if (step.kind == Kind::split) {
      add_local_work(local_elements, cost);
    } else {
      add_collective(step, slice_elements, cost);
    }
  }
  if (redistribution.reshapes_before || redistribution.reshapes_between ||
      redistribution.reshapes_after) {
    add_local_work(kReshapeScale * local_elements, cost);
  }
  return cost;
}

}  // namespace shardwright
