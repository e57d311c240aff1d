#pragma once

#include "io/json/json.h"
#include "plan/plan.h"

// Reads back the figures that a plan file gives beside its choices. Each function throws an
// InputError that names the field.
namespace shardwright {

Status read_status(const JsonField& field);
// Reads what `emit_alternatives` wrote.
void read_alternatives(const JsonField& document, ModelPlan& plan);
Breakdown read_breakdown(const JsonField& field);
Parallelism read_parallelism(const JsonField& field, const Mesh& mesh);

}  // namespace shardwright
