#pragma once

#include "io/json/json.h"
#include "plan/launch.h"

// A plan's field `launch`.
namespace shardwright {

boost::json::object launch_object(const Launch& launch);
Launch read_launch(const JsonField& field);

}  // namespace shardwright
