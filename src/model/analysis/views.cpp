#include "model/analysis/views.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "model/analysis/dimension_cuts.h"

namespace shardwright {
namespace {

Shape parts_of(std::int64_t size, const std::vector<std::int64_t>& cuts) {
  Shape parts;
  std::int64_t leading = 1;
  for (const std::int64_t cut : cuts) parts.push_back(cut / std::exchange(leading, cut));
  parts.push_back(size / leading);
  return parts;
}

Shape view_of(TensorId tensor, const Shape& shape, DimensionCuts& cuts) {
  Shape view;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    std::ranges::copy(parts_of(shape[i], cuts.of(tensor, i)), std::back_inserter(view));
  }
  return view;
}

Rule cut_rule_of(const Operator& op, const Rule& rule, DimensionCuts& cuts) {
  // A factor that is a dimension by itself comes apart with that dimension.
  std::vector<Shape> parts;
  for (const Rule::Factor& factor : rule.factors) parts.push_back({factor.size});
  for_each_dimension(op, rule, [&](auto tensor, auto index, auto& factors, bool) {
    if (factors.size() != 1) return;
    parts[factors[0]] = parts_of(rule.factors[factors[0]].size, cuts.of(tensor, index));
  });
  Rule result;
  std::vector<Rule::Dimension> new_factors(parts.size());
  for (FactorId factor = 0; factor < parts.size(); ++factor) {
    for (const std::int64_t size : parts[factor]) {
      new_factors[factor].push_back(static_cast<FactorId>(result.factors.size()));
      result.factors.push_back({size, rule.factors[factor].is_splittable});
    }
  }

  const auto convert = [&](TensorId tensor, const Rule::Operand& operand) {
    Rule::Operand view;
    for (std::size_t index = 0; index < operand.size(); ++index) {
      view.emplace_back();
      std::int64_t leading = 1;
      for (const FactorId factor : operand[index]) {
        for (const FactorId part : new_factors[factor]) {
          if (std::ranges::binary_search(cuts.of(tensor, index), leading)) view.emplace_back();
          view.back().push_back(part);
          leading *= result.factors[part].size;
        }
      }
    }
    return view;
  };
  std::ranges::transform(op.inputs, rule.inputs, std::back_inserter(result.inputs), convert);
  std::ranges::transform(op.outputs, rule.outputs, std::back_inserter(result.outputs), convert);
  result.serial_steps = rule.serial_steps;
  for (Rule::Product product : rule.products) {
    for (const FactorId factor : std::exchange(product.loops, {})) {
      std::ranges::copy(new_factors[factor], std::back_inserter(product.loops));
    }
    result.products.push_back(std::move(product));
  }
  return result;
}

}  // namespace

Views::Views(const Graph& graph) : graph_(graph) {
  DimensionCuts cuts(graph);
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const Shape& shape = graph.tensor(id).shape;
    bool is_cut = false;
    for (std::size_t i = 0; cuts.has_any() && i < shape.size(); ++i) {
      is_cut = is_cut || !cuts.of(id, i).empty();
    }
    shapes_.push_back(is_cut ? cut_shapes_.intern(view_of(id, shape, cuts)) : PackedList::kAbsent);
  }
  const auto is_cut = [&](TensorId id) { return shapes_.find(id).has_value(); };
  Memo<std::uint32_t> known_rules;
  for (const Operator& op : graph.operators()) {
    if (!cuts.has_any() ||
        (std::ranges::none_of(op.inputs, is_cut) && std::ranges::none_of(op.outputs, is_cut))) {
      rules_.push_back(PackedList::kAbsent);
      continue;
    }
    const Rule& rule = graph.rule_of(op);
    Signature signature;
    signature.add(op.rule);
    for_each_dimension(op, rule, [&](auto tensor, auto index, auto&, bool) {
      signature.add(cuts.of(tensor, index));
    });
    rules_.push_back(
        known_rules.get(signature, [&] { return cut_rules_.intern(cut_rule_of(op, rule, cuts)); }));
  }
}

}  // namespace shardwright
