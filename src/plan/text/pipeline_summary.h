#pragma once

#include "plan/text/text.h"

// What a summary says of pipelines.
namespace shardwright {

// Such as "interleaved with 4 chunks".
std::string schedule_text(const Pipeline& pipeline);

// Writes each stage's layers, time and memory.
void write_stages(const PipelineFigures& figures, const Deployment& deployment, TextWriter& out);
void write_traffic_between_stages(const PipelineFigures& figures, TextWriter& out);

// Null if no plan without stages was found.
const RankedConfiguration* best_without_stages(const ModelPlan& model);

// Whether stages were searched, and whether they might help. Empty if there is nothing to say.
std::string pipeline_advice(const Plan& plan, const ModelPlan& model);

}  // namespace shardwright
