#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "model/graph/graph.h"
#include "model/import/declarations.h"

namespace shardwright {

// The most iterations of a loop, and the most tensors in a sequence.
inline constexpr std::int64_t kLongestSequence = 16'384;
// The most nodes that functions may expand to, and likewise loops.
inline constexpr std::int64_t kMostExpandedNodes = 1'000'000;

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
    // The subgraphs of a control-flow operator: an If's two branches, "then" first, or a loop's
    // body. Their names are unique in the whole model, and begin with the node's name and a slash.
    std::vector<NamedGraph> bodies = {};
    std::vector<std::string> captures = {};  // What they read of the graphs around them.
  };

  std::vector<std::string> inputs;   // Of a loop's body: what each iteration is given.
  std::vector<NamedTensor> sources;  // Inputs, parameters and constants.
  std::vector<Node> nodes;
  std::vector<std::string> outputs;  // If empty, the outputs are all results that nothing reads.
  std::unordered_map<std::string, Shape> declared_shapes;  // Checked against those inferred.
  Declarations declarations;
};

// Orders the operators and infers their shapes. An If is replaced by the branch that it takes, a
// loop by its iterations, and a sequence by its tensors. Throws an InputError for an unknown or
// repeated name, a cycle, control flow that depends on the data, or shapes that do not match.
Graph link(NamedGraph named);

}  // namespace shardwright
