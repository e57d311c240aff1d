#pragma once

#include "cost/deployment.h"
#include "shardwright/options.h"

// From a problem's options, of a request or of a stored file, to a Deployment and back.
namespace shardwright {

// Throws an InputError if the options are wrong whatever the input is. Opens no file.
void expect_valid(ProblemOptions options);

// The mesh that valid options name. If they only give a number of devices, it has a single axis.
Mesh mesh_of(const ProblemOptions& options);

// Gives each unset option its default. A choice that is left to the planner gets its neutral value:
// one micro-batch, and no recomputation.
Deployment deployment_of(const ProblemOptions& options, Mesh mesh, Cluster cluster,
                         int cost_model_version);

// The reverse, with each value in one spelling, so that equal deployments have equal options.
ProblemOptions options_of(const Deployment& deployment);

}  // namespace shardwright
