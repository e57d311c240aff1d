#include "model/graph/version_1.h"

#include <algorithm>

namespace shardwright {
namespace {

Tensor as_in_version_1(Tensor tensor) {
  if (tensor.is_declared_as_bytes) {
    tensor.shape.back() /= 8 / tensor.type.bits;
    tensor.type = kUint8;
  }
  tensor.type.bits = 8 * tensor.type.bytes;
  if (tensor.kind_in_version_1 || tensor.quantised) tensor.is_frozen = false;
  tensor.kind = tensor.kind_in_version_1.value_or(tensor.kind);
  tensor.quantised.reset();
  return tensor;
}

Rule as_in_version_1(const Operator& op, Rule rule) {
  rule.products.clear();
  rule.serial_steps = 1;
  if (op.type->combines_results) rule.forbid_splitting(reduced_factors(rule.inputs, rule.outputs));
  return rule;
}

}  // namespace

Graph as_in_version_1(const Graph& source) {
  // Tensors are copied in order, so they keep their numbers.
  Graph graph = source.empty_copy();
  while (graph.tensors().size() < source.tensors().size()) {
    const Tensor& next = source.tensors()[graph.tensors().size()];
    if (next.producer == kNoOperator) {
      graph.add_tensor(as_in_version_1(next));
      continue;
    }
    const Operator& op = source.operators()[next.producer];
    std::vector<Tensor> results;
    results.reserve(op.outputs.size());
    for (const TensorId id : op.outputs) results.push_back(as_in_version_1(source.tensors()[id]));
    if (is_in_version_1(*op.type)) {
      graph.copy_operator(source, op, op.inputs, std::move(results),
                          as_in_version_1(op, source.rule_of(op)));
    } else {
      graph.add_unknown_operator(op.name, op.type_name, op.inputs, std::move(results), op.notes);
    }
  }
  for (const TensorId output : source.outputs()) graph.add_output(output);
  return graph;
}

}  // namespace shardwright
