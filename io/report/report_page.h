#pragma once

#include <string>

#include "io/plan/plan_file.h"

namespace shardwright {

// Returns an HTML page that needs no other file. The scripts in io/report/ draw it from the plan's
// data. Throws an InputError for a field that cannot be read.
std::string report_page(const PlanFile& file, std::string_view title);

}  // namespace shardwright
