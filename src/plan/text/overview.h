#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"

namespace shardwright {

// A line without a label goes on with the topic of the line before it.
struct OverviewLine {
  std::string label;
  std::string text;
};

// What the plan is, in the field's words, and why it beats the baselines. The summary and the
// report both begin with these lines. What a plan lacks the figures for is left out.
std::vector<OverviewLine> overview_of(const ModelPlan& plan);

}  // namespace shardwright
