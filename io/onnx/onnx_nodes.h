#pragma once

#include <onnx/onnx_pb.h>

#include "model/import/named_graph.h"

// Converts single nodes and values of an ONNX graph to our types. Errors do not name the node, so
// the caller must.
namespace shardwright {

// A node's attributes by name. References to a calling node's attributes are already resolved.
using AttributeProtos = std::map<std::string, const onnx::AttributeProto*>;

// Throws an InputError unless the name is UTF-8. Names go into the plan, which is JSON.
void expect_text(const std::string& name);

bool is_standard_domain(std::string_view domain);

Attributes attributes_from(const std::string& type_name, const AttributeProtos& protos,
                           std::int64_t opset);
// The value of a Constant node.
NamedTensor constant_from(const AttributeProtos& protos, const std::string& name);

// The declared sizes and type of a value. Nothing if it is no tensor, or if its rank is unknown.
std::optional<Declarations::Entry> declaration_from(const onnx::TypeProto& value_type);

}  // namespace shardwright
