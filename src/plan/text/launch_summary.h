#pragma once

#include "plan/text/text.h"

// The parts of a summary that answer a launcher's users.
namespace shardwright {

// The layout in the launcher's words, and as a recipe.
TextWriter::Rows launch_rows(const Launch& launch);
void write_runners_up(const ModelPlan& model, TextWriter& out);
// These two write nothing unless the options ask for it.
void write_training_run(const ModelPlan& model, TextWriter& out);
void write_fewest_devices(const ModelPlan& model, TextWriter& out);

// Such as "1,204", or "3.25" for a small number.
std::string rounded_text(double number);

}  // namespace shardwright
