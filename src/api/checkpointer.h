#pragma once

#include "io/checkpoint/checkpoint_store.h"
#include "search/search.h"
#include "shardwright/options.h"

namespace shardwright {

std::string other_input_complaint(const CheckpointHeader& header);

// Resumes a search from its checkpoint, and saves it there. All is collective.
class Checkpointer {
 public:
  Checkpointer(CheckpointOptions options, const Communicator& ranks, Warn warn);

  // Of the earlier runs.
  double seconds_before() const { return seconds_before_; }
  // These throw an InputError if the checkpoint belongs to another search.
  void claim_for(const std::string& input_name, const SearchIdentity& identity);
  void resume(Search& search);
  void set_cost_unit(double unit) { header_.identity.cost_unit = unit; }

  bool is_due() const;
  // A failure is a warning, and gives false. `seconds` are those of all runs.
  bool save(Search& search, double seconds);

 private:
  [[noreturn]] void refuse(const std::string& cause) const;

  CheckpointOptions options_;
  Communicator ranks_;
  Warn warn_;
  CheckpointStore store_;
  double seconds_before_;
  CheckpointHeader header_;
  std::optional<std::int64_t> saved_rounds_;
  Clock::time_point last_try_ = Clock::now();
};

}  // namespace shardwright
