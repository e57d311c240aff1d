#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cost/time/time_model.h"
#include "plan/figures.h"

// The operators that no strategy splits, and what they cost.
namespace shardwright {

// Lists every type without a rule, and other types if they take a hundredth of the step or more.
std::vector<WholeOperators> describe_whole_operators(const TimeModel& model,
                                                     std::span<const Strategy> strategies,
                                                     double step_seconds);

// Of the whole operators that run or hold something while the plan is over the memory limit, the
// one with the largest operands, and their size.
std::optional<Holder> largest_whole_operator_over_limit(const TimeModel& model,
                                                        std::span<const Strategy> strategies);

}  // namespace shardwright
