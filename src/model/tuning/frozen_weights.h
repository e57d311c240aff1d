#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/graph/graph.h"

namespace shardwright {

// The weights that --frozen and --lora keep from being trained, by their names.
class FrozenWeights {
 public:
  FrozenWeights(const std::vector<std::string>& globs, bool trains_only_adapters);

  bool contains(const std::string& weight_name) const;
  // Freezes them in the graph. Throws an InputError for a glob that matches no weight.
  void mark(Graph& graph) const;

 private:
  // A plan may list thousands of plain names, so only those with wildcards are tried one by one.
  std::set<std::string> names_;
  std::vector<std::string> wildcards_;
  bool trains_only_adapters_;
};

// The glob that matches this name and no other.
std::string glob_for(std::string_view name);

bool has_frozen_weights(const Graph& graph);

}  // namespace shardwright
