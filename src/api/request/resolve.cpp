#include "api/request/resolve.h"

#include <fmt/format.h>

#include "api/request/aliases.h"
#include "io/input.h"
#include "io/settings/cluster_file.h"
#include "io/settings/option_forms.h"
#include "io/settings/problem_options.h"
#include "io/settings/stack_file.h"
#include "io/stream/open_descriptor.h"
#include "io/stream/output_file.h"
#include "partition/mpi/cpus.h"

namespace shardwright {
namespace {

namespace fs = std::filesystem;

void expect_apart_from_checkpoint(const fs::path& path, const fs::path& checkpoint) {
  for (const char* suffix : {"", ".previous", ".lock"}) {
    if (!is_same_file(path, behind_links(checkpoint).string() + suffix)) continue;
    throw InputError("the checkpoint must be another file than the input and the plan");
  }
}

void expect_usable_checkpoint(CheckpointOptions checkpoint, const SolveRequest& request) {
  expect_in_range(option_rows(checkpoint));
  if (request.problem.devices == ProblemOptions::kFewestDevices) {
    throw InputError("a checkpoint is for one number of devices; run --devices fewest without one");
  }
  if (checkpoint.path.empty()) {
    throw InputError("the search has no file to save to; add --checkpoint FILE");
  }
  if (descriptor_named(checkpoint.path)) {
    throw InputError("--checkpoint must be a file of its own, not a stream");
  }
  expect_apart_from_checkpoint(request.input, checkpoint.path);
  if (request.plan_path) expect_apart_from_checkpoint(*request.plan_path, checkpoint.path);
}

void expect_usable_training_run(TrainingRunOptions run, const ProblemOptions& problem) {
  expect_in_range(option_rows(run));
  if (run.price && !run.tokens) {
    throw InputError("--price needs the length of the run; add --tokens, such as 15T");
  }
  if (run.tokens && problem.cost_model != CostModel::time) {
    throw InputError("--tokens needs a step time; leave out --cost-model");
  }
}

void expect_usable_plan_path(const fs::path& path, const SolveRequest& request) {
  expect_different(path, request.input, "the input");
  const std::optional<std::string>& cluster = request.problem.cluster;
  if (cluster && names_cluster_file(*cluster)) expect_different(path, *cluster, "the cluster");
  const std::optional<std::string>& stack = request.problem.step.stack;
  if (stack && names_stack_file(*stack)) expect_different(path, *stack, "the stack");
  expect_writable(path);
}

// Collective.
int threads_of_rank(const SolveRequest& request, const Communicator& ranks) {
  const Cpus cpus = count_cpus(ranks);
  const std::optional<int> asked = request.search.threads;
  if (ranks.any(!ranks.allows_threads())) {
    if (asked.value_or(cpus.share) > 1) {
      request.on_warning(
          "MPI allows each rank only one thread; for more, start it with MPI_THREAD_FUNNELED");
    }
    return 1;
  }
  if (cpus.idle > 0 && (!asked || *asked > cpus.usable)) {
    request.on_warning(fmt::format(
        "mpirun has bound rank 0 to {} of the CPUs and leaves {} idle; to use them, give mpirun "
        "--bind-to none or start more ranks",
        cpus.usable, cpus.idle));
  }
  return asked.value_or(cpus.share);
}

}  // namespace

ResolvedRequest resolve(const SolveRequest& request, const Communicator& ranks) {
  ResolvedRequest resolved{request};
  SearchOptions& search = resolved.search;
  ranks.fail_together([&] {
    resolved.input = input_file_at(request.input);
    expect_in_range(option_rows(search));
    expect_valid(resolved.problem);
    expect_usable_training_run(request.training_run, resolved.problem);
    translate_aliases(resolved.problem, search);
    if (request.checkpoint) expect_usable_checkpoint(*request.checkpoint, resolved);
    if (request.plan_path && ranks.rank() == 0)
      expect_usable_plan_path(*request.plan_path, resolved);
  });
  if (!search.time_limit_seconds && !search.rounds) search.time_limit_seconds = kDefaultSeconds;
  if (!request.on_progress || ranks.rank() > 0) resolved.on_progress = [](const Progress&) {};
  if (!request.on_warning || ranks.rank() > 0) resolved.on_warning = [](const std::string&) {};
  if (resolved.checkpoint && request.problem.step.launcher) {
    resolved.on_warning("--checkpoint has no effect with --for, whose search is short");
    resolved.checkpoint.reset();
  }
  if (search.rounds && request.problem.step.launcher) {
    resolved.on_warning("--rounds does not end the search of --for; use --gap or --time-limit");
  }
  resolved.threads = threads_of_rank(resolved, ranks);
  return resolved;
}

ResolvedRequest resolve_for_folder(SolveRequest request, std::string_view what,
                                   const Communicator& ranks) {
  ranks.fail_together([&] {
    if (request.problem.cost_model != CostModel::time) {
      throw InputError(fmt::format("{} is one of step times; leave out --cost-model", what));
    }
    if (request.plan_path && descriptor_named(*request.plan_path)) {
      throw InputError(
          fmt::format("{} has several plans, which need a file each; give -o a folder", what));
    }
  });
  request.plan_path.reset();
  return resolve(request, ranks);
}

ResolvedRequest resolve(const FrontierRequest& request, const Communicator& ranks) {
  constexpr int kMostPoints = 100;
  ranks.fail_together([&] {
    if (request.point_count < 2 || request.point_count > kMostPoints) {
      throw InputError(fmt::format("--points must be from 2 to {}", kMostPoints));
    }
    if (request.solve.problem.devices == ProblemOptions::kFewestDevices) {
      throw InputError("a frontier is for one number of devices; give that with --devices");
    }
  });
  return resolve_for_folder(request.solve, "a frontier", ranks);
}

InspectRequest resolve(InspectRequest request) {
  if (!request.on_warning) request.on_warning = [](const std::string&) {};
  if (request.input) request.input = input_file_at(*request.input);
  if (!request.plan_path) return request;
  if (!request.input) {
    throw InputError(
        "a plan is written in the input's names; write: inspect CHECKPOINT INPUT -o PLAN");
  }
  expect_different(*request.plan_path, *request.input, "the input");
  expect_apart_from_checkpoint(*request.plan_path, request.checkpoint);
  expect_writable(*request.plan_path);
  return request;
}

}  // namespace shardwright
