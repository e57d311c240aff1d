#pragma once

#include "io/onnx/onnx_stream.h"
#include "model/import/named_graph.h"

namespace shardwright {

// Collective. Reads a model's graph, of whose long lists this rank needs only its ChunkShare. Files
// that the model names are never opened.
NamedGraph read_onnx(OnnxModel model, DimensionBindings& dimensions, const Communicator& ranks);

}  // namespace shardwright
