#pragma once

#include "cost/switches.h"
#include "cost/training.h"
#include "hardware/cluster.h"
#include "layout/mesh.h"
#include "problem/problem.h"
#include "schedule/schedule.h"
#include "shardwright/options.h"
#include "stack/stack.h"
#include "stack/versions.h"

namespace shardwright {

// How a model is cut into stages. Each stage has a mesh of its own.
struct Pipeline {
  std::uint32_t stages = 1;
  ScheduleKind kind = ScheduleKind::one_f_one_b;
  std::uint32_t chunks = 1;
  // For each part, the first of its blocks (step/blocks.h). Empty until the cuts are chosen.
  std::vector<std::uint32_t> first_blocks = {};

  bool is_cut() const { return !first_blocks.empty(); }
  bool operator==(const Pipeline&) const = default;
};

// The shares of each kind of traffic that compute does not hide.
struct ExposedShares {
  double activations = 1;
  double weights = 1;
  double sends = 1;
};

// Where and how a model is to run, and how it is priced.
struct Deployment {
  Mesh mesh;        // One stage's. For MindSpore's model, axes of size 2.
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
  Pipeline pipeline = {};
  Stack stack = {};

  const CostModelRules& rules() const { return rules_of_version(version); }
  bool may_recompute_layers() const {
    return recompute == Recompute::by_layer || recompute == Recompute::always;
  }
  ExposedShares exposed_shares() const;
  std::int64_t device_count() const { return mesh.device_count() * pipeline.stages; }
  Schedule schedule() const {
    return {pipeline.kind, pipeline.stages, pipeline.chunks, micro_batches,
            phase == Phase::training};
  }
};

std::string_view name_of(CostModel model);

}  // namespace shardwright
