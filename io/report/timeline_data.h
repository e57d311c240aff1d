#pragma once

#include <boost/json/value.hpp>

#include "io/json/json.h"
#include "schedule/schedule.h"

namespace shardwright {

// Returns what timeline.js draws: the passes of a step, or of its start and its end if there are
// too many. `pipeline` is the plan's field of that name. Returns null if that field does not agree
// with the schedule, and throws an InputError if it cannot be read.
boost::json::value timeline_data(const JsonField& pipeline, const Schedule& schedule);

}  // namespace shardwright
