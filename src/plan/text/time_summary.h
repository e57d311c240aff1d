#pragma once

#include "plan/text/text.h"

// The parts of a summary that only the time model has.
namespace shardwright {

// Time, memory and traffic.
void write_step(const Plan& plan, const ModelPlan& model, TextWriter& out);
// What else was tried, and what was not. Also without a plan.
void write_alternatives(const Plan& plan, const ModelPlan& model, TextWriter& out);

}  // namespace shardwright
