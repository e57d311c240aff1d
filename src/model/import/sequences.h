#pragma once

#include "model/import/scope.h"

// ONNX's operators on sequences and optionals. Lengths and positions must be known before the model
// runs, so a sequence is a list of tensors of the graph, and most of these add no operator.
namespace shardwright::linking {

// Binds the node's output and returns true, if the node is one of these operators, or an Identity
// of what is no tensor. SequenceMap is a loop (loops.h). Errors do not name the node.
bool add_if_on_sequences(const Node& node, Scope& scope);

}  // namespace shardwright::linking
