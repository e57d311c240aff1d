#pragma once

#include <filesystem>
#include <string_view>

#include "plan/plan.h"

// Plans as JSON, in the format of docs/plan-format.md.
namespace shardwright {

inline constexpr std::string_view kPlanFormat = "shardwright-plan/1";

void write_plan(const Plan& plan, const std::filesystem::path& path);

// Leaves out the run, which claims nothing. Throws an InputError that starts with the path.
Plan read_plan(const std::filesystem::path& path);

}  // namespace shardwright
