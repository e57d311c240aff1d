#pragma once

#include "cost/deployment.h"
#include "partition/mpi/communicator.h"
#include "plan/launch.h"
#include "shardwright/options.h"

// From a problem's options, of a request or of a stored file, to a Deployment and back.
namespace shardwright {

// Throws an InputError if the options are wrong whatever the input is. Opens no file.
void expect_valid(ProblemOptions options);

// The mesh that valid options name. If they only give a number of devices, it has a single axis.
Mesh mesh_of(const ProblemOptions& options);

// Throws an InputError if --for names no launcher.
std::optional<Launcher> launcher_of(const ProblemOptions& options);

// Collective. The stack that the options name. It is the plain one where a cost model has none.
Stack stack_of(const ProblemOptions& options, int cost_model_version,
               const Communicator& ranks = {});

// Gives each unset option its default. A choice that is left to the planner gets its neutral value:
// one micro-batch, and no recomputation. --network and --attention change the cluster and the
// stack.
Deployment deployment_of(const ProblemOptions& options, Mesh mesh, Cluster cluster, Stack stack,
                         int cost_model_version);

// The reverse, with each value in one spelling, so that equal deployments have equal options.
ProblemOptions options_of(const Deployment& deployment);

}  // namespace shardwright
