#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "model/graph/graph.h"
#include "model/import/declarations.h"

namespace shardwright {

// A graph as files give it: joined by names, in any order, and not yet checked.
struct NamedGraph {
  struct Node {
    std::string name;
    std::string type_name;
    std::vector<std::string> inputs;  // An empty name is an optional input that is left out.
    std::vector<std::string> outputs;
    Attributes attributes;
    // Attributes that a person wrote. One that the rule never reads is reported as an error.
    std::vector<std::string> deliberate_attributes = {};
    OperatorNotes notes = {};
    // The subgraphs of a control-flow operator. An If has its two branches, "then" first. Their
    // names are unique in the whole model, and they may read what the graph around them defines.
    std::vector<NamedGraph> bodies = {};
  };

  std::vector<Tensor> sources;  // Inputs, parameters and constants.
  std::vector<Node> nodes;
  std::vector<std::string> outputs;  // If empty, the outputs are all results that nothing reads.
  std::unordered_map<std::string, Shape> declared_shapes;  // Checked against those inferred.
  Declarations declarations;
};

// Orders the operators and infers their shapes. An If is replaced by the branch that it takes.
// Throws an InputError for an unknown or repeated name, a cycle, other control flow, or shapes that
// do not match.
Graph link(NamedGraph named);

}  // namespace shardwright
