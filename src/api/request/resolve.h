#pragma once

#include "api/frontier.h"
#include "partition/mpi/communicator.h"
#include "shardwright/shardwright.h"

// The one place where a request is checked. All that can be found wrong without reading a file is
// an InputError here; Instance checks what depends on the input.
namespace shardwright {

// The time limit of a request that gives neither a time limit nor rounds.
inline constexpr double kDefaultSeconds = 60;

// A request that is valid, and has its defaults:
// - `input` is a file, and `plan_path` can be written.
// - MindSpore's aliases have been moved into the fields that they stand for.
// - A limit of the search that is absent means that there is no such limit.
// - Both callbacks may be called on any rank. They reach the caller's only on rank 0.
// The defaults of `problem` depend on the input and on the cost model's version, so Instance fills
// those in.
struct ResolvedRequest : SolveRequest {
  int threads = 1;  // On this rank.
};

// These three are collective.
ResolvedRequest resolve(const SolveRequest& request, const Communicator& ranks);
// For a command that writes several plans, which messages call `what`. The result is the request
// for each plan, and has no `plan_path`.
ResolvedRequest resolve_for_folder(SolveRequest request, std::string_view what,
                                   const Communicator& ranks);
ResolvedRequest resolve(const FrontierRequest& request, const Communicator& ranks);

// In the result, `input` is a file, `plan_path` can be written, and `on_warning` can be called.
InspectRequest resolve(InspectRequest request);

}  // namespace shardwright
