#pragma once

#include <boost/json/object.hpp>

#include "plan/pipeline_figures.h"

namespace shardwright {

// The field `pipeline` of a plan with stages.
boost::json::object pipeline_object(const PipelineFigures& figures, const Deployment& deployment);

}  // namespace shardwright
