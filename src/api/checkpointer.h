#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "io/checkpoint/checkpoint_store.h"
#include "planner/plan_search.h"
#include "shardwright/options.h"

namespace shardwright {

std::string other_input_complaint(const CheckpointHeader& header);
// What a ResumableSearch needs of a checkpoint. The file must outlive the loader.
SearchSummary summary_in(const CheckpointFile& file);
StateLoader loader_of(const CheckpointFile& file);

// Resumes a search from its checkpoint, and saves it there. Every call that is not an accessor is
// collective.
class Checkpointer {
 public:
  Checkpointer(CheckpointOptions options, const Communicator& ranks, Warn warn);

  // The seconds that earlier runs have spent.
  double seconds_before() const { return seconds_before_; }
  // A search keeps the version that it began with.
  int cost_model_version() const { return header_.cost_model_version; }

  // These two throw an InputError if the checkpoint belongs to another search.
  void claim_for(const std::string& input_name, const SearchIdentity& identity, double gap);
  void resume(ResumableSearch& search);

  bool is_due() const;
  // Call it whenever the search has changed.
  void note_progress() { is_saved_ = false; }
  // A failure is a warning, and gives false. `seconds` are those of all runs.
  bool save(ResumableSearch& search, double seconds);

 private:
  [[noreturn]] void refuse(const std::string& cause) const;

  CheckpointOptions options_;
  Communicator ranks_;
  Warn warn_;
  CheckpointStore store_;
  double seconds_before_ = 0;
  CheckpointHeader header_;
  std::optional<std::int64_t> saved_rounds_;
  bool is_saved_ = false;
  Clock::time_point last_try_ = Clock::now();
};

}  // namespace shardwright
