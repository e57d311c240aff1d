#pragma once

#include "cost/deployment.h"
#include "mindspore/options/option_values.h"

// Translates between a Deployment and MindSpore's options and meshes.
namespace shardwright {

// Stores the options, and sets the switches that they stand for. The deployment's cost model must
// be set first, since it decides their defaults.
void set_mindspore_options(Deployment& deployment, MindSporeOptions options);
OptionValues option_values(const Deployment& deployment);

// The mesh on which plans of MindSpore's model are written. Throws an InputError unless the count
// is a power of two up to 4096.
Mesh binary_mesh(std::int64_t devices);

}  // namespace shardwright
