#pragma once

#include "io/json/json.h"
#include "shardwright/options.h"

// As members of the options of a plan or a checkpoint.
namespace shardwright {

boost::json::object step_options_object(const StepOptions& step);
StepOptions read_step_options(const JsonField& options);

}  // namespace shardwright
