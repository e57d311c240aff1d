#pragma once

#include "api/export.h"
#include "plan/plan.h"

namespace shardwright {

// Returns what it did, and how to go on.
std::string export_to_mindspore(const ExportRequest& request, const ModelPlan& model,
                                const Warn& warn);

}  // namespace shardwright
