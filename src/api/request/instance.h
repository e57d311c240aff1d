#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "io/stream/input_file.h"
#include "planner/planner_input.h"

namespace shardwright {

// An input file, read, with its options: a model or a contest problem. The defaults and the checks
// that depend on the input are here.
class Instance {
 public:
  // Collective. The options come from `resolve` or from a checkpoint. Throws an InputError on all
  // ranks.
  Instance(const std::filesystem::path& input, ProblemOptions options,
           const Communicator& ranks = {}, int cost_model_version = kCostModelVersion);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  // The options with their defaults filled in, so that equal problems have equal options.
  const ProblemOptions& options() const { return options_; }
  std::uint64_t input_checksum() const { return input_checksum_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  // One of these two is null.
  const Problem* contest_problem() const { return model_.graph ? nullptr : &problem_; }
  const PlannerInput* model() const { return model_.graph ? &model_ : nullptr; }

 private:
  void take_model(Graph graph);
  void take_timed_model();
  void take_mindspore_model();
  void take_problem(Problem problem);

  ProblemOptions options_;
  std::uint64_t input_checksum_ = 0;
  std::vector<std::string> warnings_;
  PlannerInput model_;
  Problem problem_;
};

}  // namespace shardwright
