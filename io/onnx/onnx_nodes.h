#pragma once

#include <onnx/onnx_pb.h>

#include "model/import/named_graph.h"

// Single nodes and values of an ONNX graph, in our terms. Errors do not name the node.
namespace shardwright {

// A node's attributes by name, with references to those of a function's caller followed.
using AttributeProtos = std::map<std::string, const onnx::AttributeProto*>;

bool is_standard_domain(std::string_view domain);

Attributes attributes_from(const std::string& type_name, const AttributeProtos& protos,
                           std::int64_t opset);
// The value of a Constant node.
Tensor constant_from(const AttributeProtos& protos, const std::string& name);

// Nothing if the value is no tensor, or if the number of its dimensions is unknown.
std::optional<Declarations::Entry> declaration_from(const onnx::ValueInfoProto& value);

}  // namespace shardwright
