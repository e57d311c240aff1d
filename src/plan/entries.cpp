#include "plan/entries.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace shardwright {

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
