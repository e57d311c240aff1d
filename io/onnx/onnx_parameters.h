#pragma once

#include <onnx/onnx_pb.h>

#include "model/import/named_graph.h"

// ONNX does not say which initializers are trained, so this goes by the exporters' habits.
namespace shardwright {

bool is_external(const onnx::TensorProto& proto);

// An initializer as a tensor of this name. It is a parameter if it looks like a trained weight,
// judged without regard to its readers.
NamedTensor initializer_from(const onnx::TensorProto& proto, const std::string& name,
                             bool has_external_weights);
NamedTensor initializer_from(const onnx::SparseTensorProto& proto, const std::string& name);

// Turns a parameter into a constant if an operator uses it as a setting or a running statistic. The
// remaining parameters lose their known values, since training changes them.
void settle_parameters(NamedGraph& graph);

}  // namespace shardwright
