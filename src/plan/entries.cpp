#include "plan/entries.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/container_hash/hash.hpp>

namespace shardwright {
namespace {

std::size_t hash_of_tensors(const std::vector<PlacedTensor>& tensors) {
  std::size_t hash = 0;
  for (const auto& [name, shape, view, layout, partial, grid, is_recomputed] : tensors) {
    boost::hash_combine(hash, std::tie(name, shape, view, layout, partial, is_recomputed));
    if (grid) boost::hash_combine(hash, std::tie(grid->device_matrix, grid->tensor_map));
  }
  return hash;
}

}  // namespace

std::size_t hash_of(const PlacedOperator& op) {
  const auto& [name, type, strategy, inputs, outputs, fused_into, is_recomputed] = op;
  std::size_t hash = boost::hash_value(std::tie(name, type, strategy, fused_into, is_recomputed));
  boost::hash_combine(hash, hash_of_tensors(inputs));
  boost::hash_combine(hash, hash_of_tensors(outputs));
  return hash;
}

std::string layout_text(const std::vector<AxisNames>& layout) {
  std::vector<std::string> dimensions;
  dimensions.reserve(layout.size());
  for (const AxisNames& axes : layout) {
    dimensions.push_back(axes.empty() ? "_" : fmt::format("{}", fmt::join(axes, "+")));
  }
  return dimensions.empty() ? "_" : fmt::format("{}", fmt::join(dimensions, ","));
}

std::string entry_text(const PlacedTensor& tensor) {
  return fmt::format("'{}' {} as {}", tensor.name, to_string(tensor.view.value_or(tensor.shape)),
                     layout_text(tensor.layout));
}

std::string entry_text(const PlacedOperator& op) {
  std::vector<std::string> operands;
  for (const auto* tensors : {&op.inputs, &op.outputs}) {
    for (const PlacedTensor& tensor : *tensors) operands.push_back(entry_text(tensor));
  }
  return fmt::format("operator '{}' ({} with {})", op.name, op.type, fmt::join(operands, "; "));
}

std::string mismatch_text(std::string_view name, const std::string* planned) {
  return fmt::format("the model has '{}' where the plan has {}", name,
                     planned != nullptr ? fmt::format("'{}'", *planned) : "nothing more");
}

}  // namespace shardwright
