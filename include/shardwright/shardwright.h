#pragma once

#include <mpi.h>

#include <atomic>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "shardwright/error.h"
#include "shardwright/options.h"
#include "shardwright/status.h"

namespace shardwright {

// Costs are predicted seconds for a model, and a contest problem's own unit otherwise.
struct Progress {
  double elapsed_seconds = 0;
  std::int64_t rounds = 0;
  std::optional<double> cost;  // The cost of the best plan so far, if there is one.
  double lower_bound = 0;
  std::string text;  // The fields above, as one line for a person to read.
};

struct SolveRequest {
  std::filesystem::path input;
  std::optional<std::filesystem::path> plan_path;
  ProblemOptions problem;
  SearchOptions search;
  std::optional<CheckpointOptions> checkpoint;
  // A flag that stops the search. Give one to every rank or to none. Once it is set on any rank,
  // the search ends with the best plan so far; with a checkpoint it is saved and left unfinished.
  const std::atomic<bool>* stop_request = nullptr;
  std::function<void(const Progress&)> on_progress;    // After each round, on rank 0.
  std::function<void(const std::string&)> on_warning;  // On rank 0.
  TrainingRunOptions training_run = {};
};

struct InspectRequest {
  std::filesystem::path checkpoint;
  // The input file of the saved search. If it is given, the best plan is shown too.
  std::optional<std::filesystem::path> input;
  std::optional<std::filesystem::path> plan_path;
  std::function<void(const std::string&)> on_warning;  // On rank 0.
};

struct Report {
  Status status = Status::unknown;
  std::string summary;         // For a person to read. On rank 0 only.
  bool is_unfinished = false;  // The search was saved, and no plan was written.
};

// The ranks that solve together. Construct and use a Session on the thread that started MPI.
class [[gnu::visibility("default")]] Session {
 public:
  // Collective. Uses the ranks that a launcher such as mpirun started, or else this process alone.
  // It starts MPI, and stops it at the end, unless the program has started MPI itself.
  Session();
  // Collective. Uses the ranks of the program's own communicator, which is left as it is.
  explicit Session(MPI_Comm communicator);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  int rank() const;

  // Collective. Finds a plan, and writes it if there is a path, even if it only says why there is
  // none. Throws an InputError on all ranks; any other exception may be one rank's alone.
  Report solve(const SolveRequest& request) const;

  // Collective. Recomputes a plan's cost and memory. Throws an InputError if a claim is false.
  Report check(const std::filesystem::path& input, const std::filesystem::path& plan) const;

  // Collective. Says where a checkpoint's search stands, even while that runs.
  Report inspect(const InspectRequest& request) const;

  // Ends all ranks at once, after a failure that the others do not know of.
  [[noreturn]] void abort(int exit_status) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

[[gnu::visibility("default")]] std::string version();

}  // namespace shardwright
