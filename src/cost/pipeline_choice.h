#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "cost/deployment.h"

namespace shardwright {

// The pipelines that the options allow. What is absent is for the planner to choose.
struct PipelineChoice {
  std::optional<std::uint32_t> stages = 1;
  std::optional<ScheduleKind> kind = {};
  std::optional<std::uint32_t> chunks = {};

  bool allows_stages() const { return stages != 1U; }
  // The schedules with the stages and micro-batches of the given one, for a model with this many
  // blocks. Those that are easier to run come first.
  std::vector<Schedule> schedules_for(Schedule schedule, std::size_t block_count) const;
};

// Throws an InputError that names the options that do not go together.
PipelineChoice pipeline_choice_from(const ProblemOptions& options);
// The inverse, with each name in its canonical form.
void write_pipeline_choice(const PipelineChoice& choice, StepOptions& options);

// Case is ignored, and so is the difference between a hyphen and an underscore.
std::optional<ScheduleKind> schedule_named(std::string_view name);

}  // namespace shardwright
