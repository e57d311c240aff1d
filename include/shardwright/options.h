#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shardwright/mindspore_options.h"

namespace shardwright {

enum class Phase : std::uint8_t { training, inference };

// Whether a layer's activations are computed again in the backward pass, in place of being kept.
// `selective` does so for the part of each layer that the stack chooses.
enum class Recompute : std::uint8_t { never, by_layer, always, selective };

// What the time model needs to know of a step, beside the model and the devices.
struct StepOptions {
  // As `micro_batches`, `stages` or `chunks`, this lets the solver choose the number.
  static constexpr std::int64_t kAuto = 0;

  std::optional<std::int64_t>
      micro_batches;                     // If absent: 1 on a given mesh without stages, else kAuto.
  std::optional<Recompute> recompute;    // If absent: by layer, except in very large graphs.
  std::optional<std::string> optimizer;  // "adam" if absent.
  std::optional<std::string> precision;  // Weights' and activations'; the model's if absent.
  std::optional<std::string> gradient_precision;  // The stack's if absent.
  std::vector<std::string> pins;                  // Such as "*.q_proj.weight=model,_".
  bool portable = false;  // Only layouts that PyTorch, JAX and ONNX can all express.
  std::optional<std::int64_t> stages = {};   // Of a pipeline; 1 if absent.
  std::optional<std::string> schedule = {};  // Such as "1f1b"; "auto" if absent.
  std::optional<std::int64_t> chunks =
      {};  // The parts of the model on each stage; kAuto if absent.
  // The software that runs the step: a built-in stack or a file; "megatron" if absent.
  std::optional<std::string> stack = {};
  std::optional<std::string> attention = {};  // "flash" or "eager"; the stack's if absent.
  // The rate of a whole node's network ports, in place of the cluster's.
  std::optional<std::int64_t> network_bits_per_second = {};
  bool shard_gradients = false;  // Gradients are sharded like the optimizer's state (ZeRO-2).
  // Only what this launcher can run: "megatron", "torchtitan", "deepspeed" or "maxtext".
  std::optional<std::string> launcher = {};
  std::vector<std::string> frozen = {};  // Globs for the names of weights that are not trained.
  // Freezes all weights, and adds adapters of this rank to the layers' projections.
  std::optional<std::int64_t> lora_rank = {};

  bool operator==(const StepOptions&) const = default;
};

// What defines the problem, beside the input file. A contest problem takes only the memory limit.
struct ProblemOptions {
  // As `devices`, this asks for the least number on which a plan fits.
  static constexpr std::int64_t kFewestDevices = 0;

  std::optional<std::string> mesh;     // One stage's, such as "data=32,model=8".
  std::optional<std::string> cluster;  // A preset or a file; "h100" if absent.
  // For one device's tensors; if absent, all that the stack leaves.
  std::optional<std::int64_t> memory_limit_bytes;
  std::map<std::string, std::int64_t> dimensions;  // Sizes of symbolic dimensions.
  std::optional<Phase> phase;                      // Training if absent.
  CostModel cost_model = CostModel::time;
  std::optional<std::int64_t> devices =
      {};  // Of all stages. Without a mesh, the solver chooses one.
  // Some of MindSpore's options are aliases for fields here or in SearchOptions. If both are given,
  // they must agree.
  MindSporeOptions mindspore = {};
  StepOptions step = {};
};

// A whole run of training, whose days, device-hours and cost are to be predicted.
struct TrainingRunOptions {
  std::optional<std::int64_t> tokens;
  std::optional<double> price;  // Of a device-hour, in any currency.
};

// How hard to search. The search stops at the first of `gap`, `time_limit_seconds` and `rounds`.
struct SearchOptions {
  double gap = 0.001;  // (cost - lower bound) / cost.
  // It includes reading the input. If `rounds` is absent too, it is 60.
  std::optional<double> time_limit_seconds;
  std::optional<std::int64_t> rounds;
  std::optional<double> epsilon;  // At most ceil(1/epsilon) strategies per node in an elimination.
  std::uint64_t seed = 1;
  std::optional<int> threads;  // Per rank; if absent, the rank's share of its machine's CPUs.
};

// The search resumes from the file if that exists, and is saved to it. Its time limit and rounds
// are then totals over all runs.
struct CheckpointOptions {
  std::filesystem::path path;
  double every_seconds = 300;
  // Saves and stops after this many seconds of this run, and leaves the search unfinished.
  std::optional<double> stop_after_seconds;
};

}  // namespace shardwright
