#pragma once

#include "cost/switches.h"
#include "cost/training.h"
#include "hardware/cluster.h"
#include "layout/mesh.h"
#include "problem/problem.h"
#include "shardwright/options.h"
#include "stack/versions.h"

namespace shardwright {

// Where and how a model is to run, and how it is priced.
struct Deployment {
  Mesh mesh;        // For MindSpore's model, axes of size 2.
  Cluster cluster;  // For the time model.
  Phase phase = Phase::training;
  Bytes memory_limit = 0;
  CostModel cost_model = CostModel::time;
  // set_mindspore_options sets `options` and `switches` together. The options leave out the phase
  // and the memory limit, which have their own fields above.
  MindSporeOptions options = {};
  StrategySwitches switches = {};
  // MindSpore's model uses none of the fields below but the cost model's version.
  std::int64_t micro_batches = 1;
  Recompute recompute = Recompute::never;
  Training training = {};
  std::vector<std::string> pins = {};
  bool is_portable = false;
  int version = kCostModelVersion;

  const CostModelRules& rules() const { return rules_of_version(version); }
};

std::string_view name_of(CostModel model);

}  // namespace shardwright
