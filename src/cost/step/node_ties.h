#pragma once

#include "cost/step/step_graph.h"
#include "cost/ties.h"

// Which nodes of the time model share one strategy.
namespace shardwright {

Ties find_ties(const Analysis& analysis, const StepGraph& step, const StrategySwitches& switches);

// Gives each pin to the nodes that are tied to its own, so that they stay tied. Where such nodes
// have different pins, nothing changes, and only nodes with equal pins stay tied.
StepGraph with_pins_shared(const Analysis& analysis, StepGraph step);

}  // namespace shardwright
