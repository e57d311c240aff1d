#pragma once

#include "api/export.h"
#include "plan/plan.h"

namespace shardwright {

// The request's target is a launcher. Returns what was written, and how to start it.
std::string export_to_launcher(const ExportRequest& request, const Plan& plan, const Warn& warn);

}  // namespace shardwright
