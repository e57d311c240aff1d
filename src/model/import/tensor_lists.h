#pragma once

#include <string>
#include <unordered_map>

#include "model/import/named_graph.h"

namespace shardwright {

// With symbolic sizes, exporters write a split as a SplitToSequence, and a SequenceAt for each
// part. Once the sizes are known, these are a Split and its results.
class TensorLists {
 public:
  bool contains(const std::string& name) const { return lists_.contains(name); }

  // These two rewrite a SplitToSequence and a SequenceAt. `call` holds the node's inputs.
  NamedGraph::Node as_split(NamedGraph::Node node, const Call& call);
  NamedGraph::Node as_view(NamedGraph::Node node, const Call& call) const;

 private:
  struct List {
    std::vector<std::string> parts;
    std::optional<std::int64_t> dropped_axis;
  };

  std::unordered_map<std::string, List> lists_;
};

}  // namespace shardwright
