#pragma once

#include <filesystem>
#include <memory>

#include "io/stream/input_file.h"
#include "plan/priced_model.h"

namespace shardwright {

// An input file with the options that make a problem of it: a model or a contest problem.
class Instance {
 public:
  // Collective. The options have been reconciled. Throws an InputError on all ranks.
  Instance(const std::filesystem::path& input, ProblemOptions options,
           const Communicator& ranks = {});
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  void limit_memory(Bytes limit);

  // With the defaults filled in, so that equal problems have equal options.
  const ProblemOptions& options() const { return options_; }
  std::uint64_t input_checksum() const { return input_checksum_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  // Null for a model, which has all that follows.
  const Problem* contest_problem() const { return graph_ ? nullptr : &problem_; }

  // One for each mesh to try, with the fewest micro-batches.
  const std::vector<Deployment>& setups() const { return setups_; }
  bool chooses_micro_batches() const { return options_.step.micro_batches == StepOptions::kAuto; }
  bool has_choice_of_setups() const { return !options_.mesh || chooses_micro_batches(); }
  // So large that anything beside the one search would be felt.
  bool is_very_large() const;
  bool is_worth_surveying() const {
    return options_.cost_model == CostModel::time && (has_choice_of_setups() || !is_very_large());
  }
  // Throws an InputError that starts with the input's path.
  std::unique_ptr<PricedModel> price(const Deployment& deployment) const;

 private:
  void take(InputFile& file, const Deployment& deployment);
  void take_timed_model(Deployment deployment);
  void take_mindspore_model(const Deployment& deployment);
  void take_problem(Problem problem);

  std::filesystem::path input_;
  ProblemOptions options_;
  std::uint64_t input_checksum_ = 0;
  std::vector<std::string> warnings_;
  std::shared_ptr<const Graph> graph_;
  std::vector<Deployment> setups_;
  Problem problem_;
};

}  // namespace shardwright
