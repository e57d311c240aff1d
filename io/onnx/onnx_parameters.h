#pragma once

#include <onnx/onnx_pb.h>

#include "model/import/named_graph.h"

// ONNX does not say which initializers are trained, so this goes by the exporters' habits.
namespace shardwright {

bool is_external(const onnx::TensorProto& proto);

// By the looks of the initializer alone.
bool may_be_trained(const onnx::TensorProto& proto, const Tensor& tensor,
                    bool has_external_weights);

// Makes constants of the parameters that an operator uses as a setting or a statistic. The others
// lose their values, which training changes.
void settle_parameters(NamedGraph& graph);

}  // namespace shardwright
