#pragma once

#include <onnx/onnx_pb.h>

#include <vector>

#include "io/input_file.h"

namespace shardwright {

// The parts of an ONNX model that planning needs.
struct OnnxModel {
  onnx::GraphProto graph;  // Its initializers keep their data only if that is small.
  std::int64_t opset = 0;  // Of the default domain.
};

OnnxModel parse_onnx_without_weights(InputFile& file);

}  // namespace shardwright
