#pragma once

#include <functional>
#include <optional>
#include <string>

#include "plan/plan.h"
#include "planner/tasks.h"

namespace shardwright {

// What a checkpoint says of a search, beside its state.
struct SearchSummary {
  Solution best;                  // With the strategies of the best plan.
  std::uint64_t fingerprint = 0;  // Identifies the problem that is being searched in depth.
  bool has_planner_state = false;
  std::int64_t rounds = 0;
};

// Passes an archive of a checkpoint's state to its argument.
using StateLoader = std::function<void(const std::function<void(Archive&)>&)>;

// The work from an input to its plan, in steps between which it can be stopped. Without a
// deadline, the plan depends on the input and the settings alone. The calls that are not const are
// collective, and throw an InputError on all ranks or on none.
class PlanSearch {
 public:
  virtual ~PlanSearch() = default;

  virtual bool is_finished() = 0;
  virtual void run_round(const Interruption& interruption) = 0;

  // The best cost and bound, without strategies.
  virtual Solution standing() const = 0;
  virtual std::int64_t rounds() const = 0;
  // What it is busy with, if that is not a round of the search.
  virtual std::string activity() const { return ""; }
  // What one unit of cost stands for. A contest problem's costs have no unit.
  virtual std::optional<double> cost_unit() const { return std::nullopt; }

  // Ends the search. The deadline cuts short what is worked out beside the plan, such as the least
  // memory that would do. Only rank 0's plan names the layouts.
  virtual Plan plan(const Deadline& deadline) = 0;
};

// A search that can be saved between its steps.
class ResumableSearch : public PlanSearch {
 public:
  // True once this run has done work that the next one need not repeat.
  virtual bool has_advanced() const = 0;

  // Call it before `save`.
  virtual SearchSummary summarise() = 0;
  // Every rank calls it, but it does not communicate.
  virtual void save(Archive& archive) = 0;
  // Goes on from a checkpoint. If its problem now presolves differently, the search of that problem
  // starts again, with the best plan and bound so far.
  virtual void resume(const SearchSummary& saved, const StateLoader& load) = 0;
  // Takes from a checkpoint only what `plan` needs.
  virtual void restore(const SearchSummary& saved, const StateLoader& load) = 0;
};

// Fills in the statistics of a run. Its times and history are left to the caller.
void record_statistics(const SearchStatistics& statistics, const Communicator& ranks, Run& run);

inline constexpr std::string_view kRestartWarning =
    "this release presolves the checkpoint's problem differently, so its search starts again from "
    "the best plan so far";
inline constexpr std::string_view kOtherPricesComplaint =
    "it was made by a build that prices this input differently; use that build";

}  // namespace shardwright
