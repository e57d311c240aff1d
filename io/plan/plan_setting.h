#pragma once

#include "io/json/json.h"
#include "io/plan/plan_fields.h"

// The fields of a plan file that define its problem: the mesh and the options.
namespace shardwright {

void emit_setting(const ModelPlan& plan, FieldSink& sink);
Deployment read_deployment(const JsonField& document);

}  // namespace shardwright
