#pragma once

#include <array>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "cost/deployment.h"
#include "cost/memory_kind.h"
#include "layout/resharding.h"

// The figures that follow from a plan's choices.
namespace shardwright {

using MemoryByKind = std::array<Bytes, kMemoryKindCount>;

// Where a step's predicted time and a device's memory go.
struct Breakdown {
  double model_flops = 0;  // On all devices together, without anything that is computed twice.
  double compute_seconds = 0;
  double communication_seconds = 0;                   // Only what compute does not hide.
  std::array<double, kCollectiveCount> bytes_sent{};  // By each device.
  MemoryByKind memory{};                              // At the peak.
  double bubble_seconds = 0;                          // A stage waits for the others.

  double seconds() const { return compute_seconds + communication_seconds + bubble_seconds; }
  Bytes peak_memory() const;
};

double per_second(std::int64_t count_per_step, const Breakdown& breakdown);
// The model's FLOPs, as a share of the devices' peak rate on 16-bit elements.
double flops_utilisation(const Breakdown& breakdown, const Deployment& deployment);

// A tensor, or an operator with the tensors that it holds, and the memory that it takes.
struct Holder {
  std::string name;
  Bytes bytes = 0;
};

// The operators of one type that no strategy splits, so that every device runs them whole.
struct WholeOperators {
  std::string type;
  std::string first_name;
  std::int64_t count = 0;
  double seconds = 0;  // In a step, with the reshardings to and from them.
  bool has_rule = false;
};

// Which gradients are reduced together, in one collective.
struct Fusion {
  // The predicted seconds for which reductions go on after the backward pass has ended.
  struct Exposure {
    double fused = 0;
    double unfused = 0;
    double bucketed = 0;  // With groups of a fixed size, as in PyTorch's DDP.
  };

  std::int64_t algorithm = 0;        // MindSpore's 1 or 2; 0 for the groups that expose least.
  std::vector<std::int64_t> groups;  // Each parameter's group; 0 if its gradient is not reduced.
  std::optional<Exposure> exposure;  // Only the time model predicts it.

  std::int64_t group_count() const;
};

// What one step processes, and for how long a device communicates, hidden or not.
struct Throughput {
  std::int64_t examples = 0;
  std::int64_t tokens = 0;  // 0 if the input is not made of tokens.
  std::int64_t recomputed_layers = 0;
  double communication_seconds = 0;
};

// The step's time by layer and by collective, and its memory from start to end.
struct StepProfile {
  // A layer, or a run of kernels outside any layer.
  struct Stretch {
    std::string first_operator;
    std::optional<std::uint64_t> layer;
    double compute_seconds = 0;
    double communication_seconds = 0;
  };

  std::vector<Stretch> stretches;
  std::array<double, kCollectiveCount> seconds_by_collective{};
  std::vector<MemoryByKind> memory;
};

}  // namespace shardwright
