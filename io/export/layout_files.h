#pragma once

#include <string>

#include "plan/sharding.h"

// The weights' layouts as JSON for a framework, in the formats of docs/export.md. Both throw an
// InputError for a layout that the framework cannot express.
namespace shardwright {

std::string dtensor_json(const Sharding& sharding, const Mesh& mesh);
std::string jax_json(const Sharding& sharding, const Mesh& mesh);

}  // namespace shardwright
