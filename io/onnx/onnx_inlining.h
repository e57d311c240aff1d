#pragma once

#include "io/onnx/onnx_stream.h"
#include "model/import/named_graph.h"

namespace shardwright {

// These two add a model's nodes to `graph`. A Constant becomes a source.

// For a model with functions or subgraphs. Each call of a local function is replaced by the
// function's body, and what a call named "block" brings in is named "block/...". Such names must
// differ from all others, so this needs all the nodes, and the initializers in `graph`.
void add_inlined_nodes(const OnnxModel& model, NamedGraph& graph);
// For any other model, whose chunks can be read apart.
void add_chunk_of_nodes(const OnnxModel& model, std::size_t chunk, NamedGraph& graph);

}  // namespace shardwright
