#pragma once

#include <map>

#include "plan/sharding.h"

// A plan's layouts in the terms of other frameworks. Each function throws an InputError that names
// the tensor, if its framework cannot express the layout.
namespace shardwright {

// Returns a placement for each mesh axis: "Shard(1)" or "Replicate()".
std::vector<std::string> dtensor_placements(const PlacedTensor& tensor, const Mesh& mesh);

// JAX's PartitionSpec has the form of our layouts.
const std::vector<AxisNames>& partition_spec(const PlacedTensor& tensor, const Mesh& mesh);

// ONNX knows no mesh, and lists the devices that hold each shard.
struct ShardListing {
  struct Cut {
    std::int64_t size = 0;
    std::int64_t shard_count = 0;
  };

  // The cuts of each split dimension. A merged dimension has one for each part, major first.
  std::map<std::size_t, std::vector<Cut>> cuts;
  std::vector<std::vector<std::int64_t>> holders;  // The devices of each shard, row-major.
};
ShardListing list_shards(const PlacedTensor& tensor, const Mesh& mesh);

}  // namespace shardwright
