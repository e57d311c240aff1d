#include "mindspore/plan/redistribution_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mindspore/model/record.h"
#include "plan/text/text.h"

namespace shardwright::mindspore {
namespace {

void write_redistribution(const Redistribution& redistribution, TextWriter& out) {
  const auto list = [](const Extents& numbers) {
    return to_string({numbers.data(), numbers.size()});
  };
  const auto row = [&](const char* name, const GridLayout& layout) {
    return std::vector<std::string>{name, list(layout.device_matrix), list(layout.tensor_map),
                                    list(layout.shape)};
  };
  out.table({{redistribution.is_expandable ? "Unified" : "Not expandable", "Device matrix",
              "Tensor map", "Shape"},
             row("from", redistribution.from),
             row("to", redistribution.to)});
  out.line();
  const auto dimension = [](std::int64_t i) { return i < 0 ? "" : std::to_string(i); };
  TextWriter::Rows rows{{"Step", "From dimension", "To dimension", "Device axis", "Group"}};
  for (const RedistributionStep& step : redistribution.steps) {
    rows.push_back({std::string(name_of(step.kind)), dimension(step.from_dimension),
                    dimension(step.to_dimension), std::to_string(step.device_axis),
                    std::to_string(step.group)});
  }
  redistribution.steps.empty() ? out.line("No steps: each device has its slice.") : out.table(rows);
  const std::vector<std::string_view> operators = operators_of(redistribution);
  if (!operators.empty()) out.line(fmt::format("\nOperators: {}", fmt::join(operators, ", ")));
}

void write_price(const RedistributionCost& cost, int element_bytes, const OptionValues& options,
                 TextWriter& out) {
  out.table({{"In elements", "forward", "backward", "computation", "memory"},
             {"", fmt::to_string(cost.forward), fmt::to_string(cost.backward),
              fmt::to_string(cost.computation), fmt::to_string(cost.memory)}});
  const CostWeights cost_weights(options);
  CostRecord record = cost_weights.edge_record(cost, element_bytes);
  record.memory_with_reuse = cost.memory;
  TextWriter::Rows rows{{"As an edge's record", ""}};
  for (const auto& field : kRecordFields) {
    rows.push_back({std::string(field.first), fmt::to_string(record.*field.second)});
  }
  rows.push_back({"objective", fmt::to_string(cost_weights.objective(record))});
  out.line();
  out.table(rows);
}

}  // namespace

std::string redistribution_text(const GridLayout& from, const GridLayout& to, ElementType type,
                                const OptionValues& options) {
  const Redistribution redistribution = redistribute(from, to, {options.uses_all_to_all});
  const RedistributionCost cost = cost_of(redistribution);
  TextWriter out;
  write_redistribution(redistribution, out);
  out.line();
  write_price(cost, type.bytes, options, out);
  if (type == kBool && cost.forward > 0) out.line("\nThe search forbids this: it sends booleans.");
  return out.text();
}

}  // namespace shardwright::mindspore
