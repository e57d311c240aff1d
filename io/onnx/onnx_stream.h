#pragma once

#include <onnx/onnx_pb.h>

#include <vector>

#include "io/onnx/message_list.h"
#include "io/stream/input_file.h"

namespace shardwright {

// ModelProto's field number for device configurations, which older schemas lack.
inline constexpr int kConfigurationsOfModel = 26;

// A local function. Its default attributes and value_info are kept beside the proto, since older
// schemas lack those fields. The name of an overload is appended to the function's name, and to the
// type of each node that calls it.
struct OnnxFunction {
  onnx::FunctionProto proto;
  std::vector<onnx::AttributeProto> defaults;
  std::vector<onnx::ValueInfoProto> value_info;
};

// The parts of an ONNX model that planning needs.
struct OnnxModel {
  explicit OnnxModel(ChunkShare share) : nodes(share), initializers(share), value_info(share) {}

  // Its tensors keep their data only if that is small (onnx_tensor.h). A node's doc_string is the
  // path of its module, if the exporter recorded that.
  onnx::GraphProto graph;
  // The graph's long lists are not in it, but here.
  MessageList nodes;
  MessageList initializers;
  MessageList value_info;
  // These two tell only of the chunks that the lists hold.
  bool has_subgraphs = false;
  bool has_external_weights = false;
  std::vector<OnnxFunction> functions;
  std::int64_t opset = 0;  // The opset version of the default domain.
  bool has_shardings = false;
};

// The entries of long lists that are outside `share` are skipped unread.
OnnxModel parse_onnx_without_weights(InputFile& file, ChunkShare share = {});

}  // namespace shardwright
