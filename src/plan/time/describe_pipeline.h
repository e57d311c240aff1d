#pragma once

#include "plan/pipeline_figures.h"
#include "plan/time/accountant.h"

// For a model that is cut into stages.
namespace shardwright {

// Collective.
PipelineFigures describe_pipeline(const Accountant& accountant,
                                  std::span<const Strategy> strategies);

// The part of each of the graph's operators. One that does not run goes with its first reader.
std::vector<std::uint32_t> parts_of_operators(const TimeModel& model);

// The inverse, for a model that is not cut yet: the first block of each part. Throws an InputError
// unless the parts follow each other, and begin where blocks do.
std::vector<std::uint32_t> first_blocks_of(const TimeModel& model,
                                           std::span<const std::uint32_t> operator_parts);

}  // namespace shardwright
