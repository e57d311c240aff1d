#pragma once

#include <string>
#include <vector>

#include "model/graph/graph.h"
#include "model/import/declarations.h"
#include "model/import/named_lists.h"

namespace shardwright {

// The most iterations of a loop, and the most tensors in a sequence.
inline constexpr std::int64_t kLongestSequence = 16'384;
// The most nodes that functions may expand to, and likewise loops.
inline constexpr std::int64_t kMostExpandedNodes = 1'000'000;

// A graph as files give it: joined by names, in any order, and not yet checked.
struct NamedGraph {
  using Node = NamedNode;

  std::vector<std::string> inputs;  // Of a loop's body: what each iteration is given.
  NamedTensorList sources;          // Inputs, parameters and constants.
  NamedNodeList nodes;
  std::vector<std::string> outputs;  // If empty, the outputs are all results that nothing reads.
  Declarations declarations;
};

// The graph, and the bodies of its nodes at every depth.
std::vector<NamedGraph*> with_bodies(NamedGraph& graph);

// Orders the operators and infers their shapes. An If is replaced by the branch that it takes, a
// loop by its iterations, and a sequence by its tensors. Throws an InputError for an unknown or
// repeated name, a cycle, control flow that depends on the data, or shapes that do not match.
Graph link(NamedGraph named);

}  // namespace shardwright
