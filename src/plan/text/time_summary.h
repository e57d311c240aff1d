#pragma once

#include "plan/text/text.h"

// The parts of a summary that only the time model has.
namespace shardwright {

// Writes the step's time, memory and traffic.
void write_step(const Plan& plan, const ModelPlan& model, TextWriter& out);
// Writes what else was tried, and what was not. This needs no plan.
void write_alternatives(const Plan& plan, const ModelPlan& model, TextWriter& out);

}  // namespace shardwright
