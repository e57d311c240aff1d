#pragma once

#include "api/export.h"
#include "plan/plan.h"

namespace shardwright {

// Returns a line for the user that says what was written, and how to load it.
std::string export_to_mindspore(const ExportRequest& request, const ModelPlan& model,
                                const Warn& warn);

}  // namespace shardwright
