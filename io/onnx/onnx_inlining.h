#pragma once

#include "io/onnx/onnx_stream.h"
#include "model/import/named_graph.h"

namespace shardwright {

// A model's initializers, nodes, declarations and outputs, with each call of a local function
// replaced by the function's body. What a call named "block" brings in is named "block/...". Every
// initializer that may be trained is a parameter.
NamedGraph inline_functions(const OnnxModel& model);

}  // namespace shardwright
