#include "api/request/validate.h"

#include <fmt/format.h>

#include "io/settings/cluster_file.h"
#include "io/stream/open_descriptor.h"
#include "io/stream/output_file.h"

namespace shardwright {
namespace {

namespace fs = std::filesystem;

constexpr int kMostThreads = 4096;

void expect(bool holds, std::string_view option, std::string_view range) {
  if (!holds) throw InputError(fmt::format("{} must be {}", option, range));
}

void expect_apart_from_checkpoint(const fs::path& path, const fs::path& checkpoint) {
  for (const char* suffix : {"", ".previous", ".lock"}) {
    expect(!is_same_file(path, behind_links(checkpoint).string() + suffix), "the checkpoint",
           "another file than the input and the plan");
  }
}

void validate(const SearchOptions& search) {
  expect(search.gap >= 0 && search.gap < 1, "--gap", "at least 0 and below 1; 0.01 is 1%");
  expect(search.time_limit_seconds.value_or(1) > 0, "--time-limit", "more than 0 seconds");
  expect(search.rounds.value_or(1) >= 1, "--rounds", "1 or more");
  expect(search.epsilon.value_or(1) > 0 && search.epsilon.value_or(1) <= 1, "--epsilon",
         "above 0 and at most 1");
  expect(search.threads.value_or(1) >= 1 && search.threads.value_or(1) <= kMostThreads, "--threads",
         fmt::format("from 1 to {}", kMostThreads));
}

}  // namespace

void validate(const SolveRequest& request) {
  validate(request.search);
  expect(request.problem.memory_limit_bytes.value_or(1) > 0, "--memory", "more than 0 bytes");
  expect(request.problem.step.micro_batches.value_or(1) >= 0, "--micro-batches",
         "1 or more, or auto");
  for (const auto& dimension : request.problem.dimensions) {
    expect(dimension.second >= 1, fmt::format("--dim {}", dimension.first), "1 or more");
  }
  if (request.plan_path) {
    expect_different(*request.plan_path, request.input, "the input");
    const std::optional<std::string>& cluster = request.problem.cluster;
    if (cluster && names_cluster_file(*cluster))
      expect_different(*request.plan_path, *cluster, "the cluster");
  }
  if (!request.checkpoint) return;
  const CheckpointOptions& checkpoint = *request.checkpoint;
  expect(checkpoint.every_seconds >= 0, "--checkpoint-every", "0 seconds or more");
  expect(checkpoint.stop_after_seconds.value_or(0) >= 0, "--stop-after", "0 seconds or more");
  expect(!descriptor_named(checkpoint.path), "--checkpoint", "a file of its own, not a stream");
  expect_apart_from_checkpoint(request.input, checkpoint.path);
  if (request.plan_path) expect_apart_from_checkpoint(*request.plan_path, checkpoint.path);
}

void validate(const InspectRequest& request) {
  if (!request.plan_path) return;
  if (!request.input) {
    throw InputError(
        "a plan is written in the input's names; write: inspect CHECKPOINT INPUT -o PLAN");
  }
  expect_different(*request.plan_path, *request.input, "the input");
  expect_apart_from_checkpoint(*request.plan_path, request.checkpoint);
}

}  // namespace shardwright
