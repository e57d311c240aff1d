#pragma once

#include <string>

#include "io/plan/plan_file.h"

namespace shardwright {

// One HTML page that needs no other file. Its script, in io/report/, draws it from the plan's data.
std::string report_page(const PlanFile& file, std::string_view title);

}  // namespace shardwright
