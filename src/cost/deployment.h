#pragma once

#include "cost/training.h"
#include "hardware/cluster.h"
#include "layout/mesh.h"
#include "mindspore/options/option_values.h"
#include "problem/problem.h"
#include "shardwright/options.h"

namespace shardwright {

// Where and how a model is to run, and how it is priced.
struct Deployment {
  Mesh mesh;        // For MindSpore's model, axes of size 2.
  Cluster cluster;  // For the time model.
  Phase phase = Phase::training;
  Bytes memory_limit = 0;
  CostModel cost_model = CostModel::time;
  MindSporeOptions options = {};  // Without those that stand for the phase and the limit.
  // The rest is for the time model.
  std::int64_t micro_batches = 1;
  Recompute recompute = Recompute::never;
  Training training = {};
  std::vector<std::string> pins = {};
  bool is_portable = false;

  OptionValues option_values() const {
    OptionValues values = values_of(options, cost_model);
    values.run_phase = phase == Phase::training ? 0 : 1;
    return values;
  }
};

// The mesh on which plans of MindSpore's model are written. Throws an InputError unless the count
// is a power of two up to 4096.
Mesh binary_mesh(std::int64_t devices);

}  // namespace shardwright
