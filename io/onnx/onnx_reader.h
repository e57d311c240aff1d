#pragma once

#include "io/size_check.h"
#include "io/stream/input_file.h"
#include "model/import/named_graph.h"

namespace shardwright {

// Reads a model's graph. Weights are skipped as they stream past, and files that the model names
// are never opened.
NamedGraph read_onnx(InputFile& file, DimensionBindings& dimensions,
                     const SizeCheck& expect_room = accept_any_size);

}  // namespace shardwright
