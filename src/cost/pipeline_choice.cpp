#include "cost/pipeline_choice.h"

#include <fmt/format.h>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/replace.hpp>

#include "shardwright/error.h"

namespace shardwright {
namespace {

std::optional<std::uint32_t> unless_auto(std::int64_t count) {
  return count == StepOptions::kAuto ? std::nullopt : std::optional<std::uint32_t>(count);
}

// With both a mesh and a number of devices, the number of stages follows.
std::optional<std::uint32_t> stages_from(const ProblemOptions& options) {
  const std::optional<std::uint32_t> stages =
      unless_auto(options.step.stages.value_or(options.step.launcher ? StepOptions::kAuto : 1));
  const std::optional<std::int64_t> devices = options.devices;
  if (!options.mesh) {
    if (!stages || !devices || *devices % *stages == 0) return stages;
    throw InputError(fmt::format(
        "{} devices cannot be shared equally by {} stages; give a --stages that divides --devices",
        *devices, *stages));
  }
  const std::int64_t size = Mesh::parse(*options.mesh).device_count();
  if (!stages && !devices) {
    throw InputError("--mesh is one stage's, so --stages auto needs the total; add --devices");
  }
  const std::int64_t count = stages ? *stages : *devices / size;
  if (devices && *devices != count * size) {
    throw InputError(stages == 1U
                         ? "--devices and --mesh differ in their number of devices; give only one"
                         : "--mesh is one stage's, so --devices must be its size times the stages");
  }
  if (count * size > Mesh::kMostDevices) {
    throw InputError(fmt::format("all stages together may have at most {} devices; give fewer",
                                 Mesh::kMostDevices));
  }
  return count;
}

void expect_schedule_exists(const PipelineChoice& choice, const ProblemOptions& options) {
  if (options.phase == Phase::inference) {
    if (choice.kind.value_or(ScheduleKind::gpipe) == ScheduleKind::gpipe &&
        choice.chunks.value_or(1) == 1) {
      return;
    }
    throw InputError(
        "inference has no backward pass, so its only schedule is gpipe; leave out --schedule and "
        "--chunks");
  }
  if (!choice.kind || !choice.chunks || Schedule{*choice.kind, 1, *choice.chunks}.is_defined())
    return;
  const std::string_view needed = choice.kind == ScheduleKind::interleaved ? "2 or more chunks"
                                  : choice.kind == ScheduleKind::zb_v      ? "2 chunks"
                                                                           : "1 chunk";
  throw InputError(fmt::format("the schedule {} has {} on each stage; leave out --chunks",
                               name_of(*choice.kind), needed));
}

}  // namespace

std::vector<Schedule> PipelineChoice::schedules_for(Schedule schedule,
                                                    std::size_t block_count) const {
  using enum ScheduleKind;
  // zb_2p is only used when it is named.
  const std::vector<ScheduleKind> kinds =
      kind ? std::vector{*kind} : std::vector{one_f_one_b, gpipe, interleaved, zb_h1, zb_v};
  std::vector<Schedule> schedules;
  for (schedule.chunks = 1; schedule.part_count() <= block_count; ++schedule.chunks) {
    for (const ScheduleKind one : kinds) {
      schedule.kind = one;
      if (chunks.value_or(schedule.chunks) == schedule.chunks && schedule.is_defined()) {
        schedules.push_back(schedule);
      }
    }
  }
  return schedules;
}

PipelineChoice pipeline_choice_from(const ProblemOptions& options) {
  const std::string name = options.step.schedule.value_or("auto");
  const PipelineChoice choice{stages_from(options), schedule_named(name),
                              unless_auto(options.step.chunks.value_or(StepOptions::kAuto))};
  if (!choice.kind && !boost::iequals(name, "auto")) {
    throw InputError(fmt::format(
        "--schedule must be gpipe, 1f1b, interleaved, zb-h1, zb-v, zb-2p or auto, not '{}'", name));
  }
  if (!choice.allows_stages()) return {};
  expect_schedule_exists(choice, options);
  return choice;
}

void write_pipeline_choice(const PipelineChoice& choice, StepOptions& options) {
  if (!choice.allows_stages()) return;
  options.stages = choice.stages.value_or(StepOptions::kAuto);
  options.schedule = choice.kind ? name_of(*choice.kind) : "auto";
  options.chunks = choice.chunks.value_or(StepOptions::kAuto);
}

std::optional<ScheduleKind> schedule_named(std::string_view name) {
  const std::string hyphenated = boost::replace_all_copy(std::string(name), "_", "-");
  for (std::size_t i = 0; i < kScheduleKindCount; ++i) {
    const auto kind = static_cast<ScheduleKind>(i);
    if (boost::iequals(hyphenated, name_of(kind))) return kind;
  }
  return std::nullopt;
}

}  // namespace shardwright
