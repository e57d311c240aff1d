#pragma once

#include "mindspore/model/kinds.h"
#include "model/graph/graph.h"

// An operator's device matrix, and which of its axes cuts which dimension. They follow from its
// rule, but for what MindSpore forbids or allows beyond that.
namespace shardwright::mindspore {

// With nothing held in memory yet. Throws an InputError for a pin on a Reshape.
NodeKind kind_of_operator(const Graph& graph, const Operator& op);

// A node whose one input and output is this tensor, cut along any dimensions.
NodeKind kind_of_holder(const Tensor& tensor);

}  // namespace shardwright::mindspore
