#include "model/graph/version_1.h"

#include <algorithm>

namespace shardwright {
namespace {

NamedTensor as_in_version_1(NamedTensor tensor) {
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
  while (graph.tensor_count() < source.tensor_count()) {
    const auto next = static_cast<TensorId>(graph.tensor_count());
    if (source.producer_of(next) == kNoOperator) {
      graph.add_tensor(as_in_version_1(source.named_tensor(next)));
      continue;
    }
    const Operator& op = source.operators()[source.producer_of(next)];
    std::vector<NamedTensor> results = source.results_of(op);
    for (NamedTensor& result : results) result = as_in_version_1(std::move(result));
    if (is_in_version_1(*op.type)) {
      graph.copy_operator(source, op, op.inputs.to_vector(), results,
                          as_in_version_1(op, source.rule_of(op)));
    } else {
      graph.add_unknown_operator(source.name_of(op), op.type_name, op.inputs.to_vector(), results,
                                 source.notes_of(op));
    }
  }
  for (const TensorId output : source.outputs()) graph.add_output(output);
  return graph;
}

}  // namespace shardwright
