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
  // These two are set together, by set_mindspore_options. The options lack those that stand for the
  // phase and the memory limit.
  MindSporeOptions options = {};
  StrategySwitches switches = {};
  // The rest is for the time model.
  std::int64_t micro_batches = 1;
  Recompute recompute = Recompute::never;
  Training training = {};
  std::vector<std::string> pins = {};
  bool is_portable = false;
  int version = kCostModelVersion;  // Of the cost model.
};

std::string_view name_of(CostModel model);

}  // namespace shardwright
