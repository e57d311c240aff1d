#pragma once

#include "mindspore/model/kinds.h"
#include "model/graph/graph.h"

// Works out an operator's device matrix, and which of its axes cuts which dimension. Both follow
// from the operator's rule, except where MindSpore forbids or allows more.
namespace shardwright::mindspore {

// The kind of an operator's node, with every `copies_held` still 0. Throws an InputError for a pin
// on a Reshape.
NodeKind kind_of_operator(const Graph& graph, const Operator& op);

// The kind of a holder: a node whose one input and output is this tensor, cut along any dimensions.
NodeKind kind_of_holder(const Tensor& tensor);

}  // namespace shardwright::mindspore
