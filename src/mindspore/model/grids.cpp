#include "mindspore/model/grids.h"

#include <algorithm>
#include <numeric>

#include "shardwright/error.h"

namespace shardwright::mindspore {
namespace {

using enum GridAxis::Freedom;

bool has_factor(std::span<const Rule::Operand> operands, FactorId factor, std::size_t from = 0) {
  return std::ranges::any_of(operands, [&](const Rule::Operand& operand) {
    return std::ranges::any_of(operand, [&](const Rule::Dimension& dimension) {
      return dimension.size() > from &&
             std::count(dimension.begin() + static_cast<int>(from), dimension.end(), factor) > 0;
    });
  });
}

// A MatMul's dimensions in the order of MindSpore's device matrix: (batch..., M, K, N).
Rule::Operand matmul_dimensions(const Rule& rule) {
  Rule::Operand dimensions = rule.outputs[0];
  Rule::Dimension summed;
  for (const Rule::Dimension& dimension : rule.inputs[0]) {
    if (!dimension.empty() && !has_factor(rule.outputs, dimension[0])) summed = dimension;
  }
  const bool has_columns = rule.inputs[1].size() > 1;
  dimensions.insert(dimensions.end() - (has_columns ? 1 : 0), summed);
  return dimensions;
}

// The dimensions that make up the device matrix, in its order.
Rule::Operand grid_dimensions(const Rule& rule, Family family, std::size_t data_inputs) {
  Rule::Operand dimensions;
  if (family == Family::matmul) {
    dimensions = matmul_dimensions(rule);
  } else if (family == Family::broadcast || data_inputs == 0 ||
             (family == Family::by_rule && rule.inputs[0].size() <= rule.outputs[0].size())) {
    dimensions = rule.outputs[0];
  } else {
    dimensions = rule.inputs[0];
  }
  if (family == Family::gather) std::ranges::copy(rule.inputs[1], std::back_inserter(dimensions));
  if (family == Family::convolution) dimensions.push_back(rule.inputs[1][0]);
  // Splittable dimensions that only the output has, such as those that an Expand adds, come last.
  for (const Rule::Dimension& dimension : rule.outputs[0]) {
    if (!dimension.empty() && rule.factors[dimension[0]].is_splittable &&
        !has_factor({&dimensions, 1}, dimension[0])) {
      dimensions.push_back(dimension);
    }
  }
  return dimensions;
}

// A cut is contiguous, so a factor can be cut only if it is the major one wherever it occurs.
bool can_cut(const Rule& rule, FactorId factor, Family family) {
  const bool is_reduction = family == Family::reduction || family == Family::mean;
  const bool may_sum = is_reduction || family == Family::matmul || family == Family::gather ||
                       family == Family::convolution;
  return (is_reduction || rule.factors[factor].is_splittable) &&
         (may_sum || has_factor(rule.outputs, factor)) && !has_factor(rule.inputs, factor, 1) &&
         !has_factor(rule.outputs, factor, 1);
}

Operand operand_of(const Tensor& tensor, const Rule::Operand& factors, const Rule::Operand& grid) {
  Operand operand{tensor.shape, {}, tensor.type.bytes, tensor.kind == TensorKind::parameter};
  for (const Rule::Dimension& dimension : factors) {
    const auto axis = std::ranges::find_if(grid, [&](const Rule::Dimension& other) {
      return !dimension.empty() && !other.empty() && other[0] == dimension[0];
    });
    operand.axes.push_back(axis == grid.end() ? kNoAxis : static_cast<int>(axis - grid.begin()));
  }
  return operand;
}

void limit(NodeKind& kind, int axis, GridAxis::Freedom freedom) {
  if (axis != kNoAxis) kind.grid[axis].freedom = std::min(kind.grid[axis].freedom, freedom);
}

// If ranks differ, MindSpore enumerates the longer shape alone, and loses the candidates that cut
// the shorter one's dimensions of size 1, unless only other dimensions of size 1 come before them.
void restrict_broadcast(NodeKind& kind) {
  if (kind.inputs.size() != 2 || kind.inputs[0].shape.size() == kind.inputs[1].shape.size()) return;
  const std::size_t rank = kind.outputs[0].shape.size();
  for (const Operand& input : kind.inputs) {
    bool is_leading = input.shape.size() < rank;
    for (std::size_t i = 0; i < input.shape.size(); ++i) {
      is_leading = is_leading && input.shape[i] == 1;
      if (input.shape[i] != 1 || is_leading) continue;
      limit(kind, kind.outputs[0].axes[rank - input.shape.size() + i], if_pinned);
    }
  }
}

// A pin may also cut a convolution's spatial dimensions, by a number that divides both the input's
// size and the output's.
void allow_spatial_pins(NodeKind& kind) {
  Operand& output = kind.outputs[0];
  for (std::size_t i = 2; i < output.shape.size(); ++i) {
    kind.grid[i] = {std::gcd(kind.inputs[0].shape[i], output.shape[i]), if_pinned};
    output.axes[i] = static_cast<int>(i);
  }
}

void apply_family(NodeKind& kind) {
  const Family family = kind.family;
  if (family == Family::broadcast) restrict_broadcast(kind);
  if (family == Family::prelu) limit(kind, 1, whole);
  if (family == Family::convolution) allow_spatial_pins(kind);
  if (family == Family::convolution || family == Family::batch_norm || family == Family::pooling) {
    for (int axis = 1; axis < std::ssize(kind.grid); ++axis) limit(kind, axis, if_pinned);
  }
}

Family family_of(const Graph& graph, const Operator& op) {
  const Family family = traits_of(op.known_type()).family;
  if (family != Family::gather) return family;
  const Tensor& table = graph.tensor(op.inputs[0]);
  const bool has_formulas =
      table.type.is_float && table.shape.size() <= 2 && !graph.tensor(op.inputs[1]).shape.empty();
  return has_formulas ? Family::gather : Family::by_rule;
}

std::size_t gather_axis_of(const Graph& graph, const Operator& op) {
  return normalise_axis(graph.attribute_of(op, "axis", 0), graph.rule_of(op).inputs[0].size());
}

}  // namespace

NodeKind kind_of_operator(const Graph& graph, const Operator& op) {
  const Rule& rule = graph.rule_of(op);
  const std::size_t data_inputs =
      std::min(traits_of(op.known_type()).data_inputs, op.inputs.size());
  NodeKind kind{family_of(graph, op), {}, {}, {}};
  const Rule::Operand grid = kind.family == Family::reshape
                                 ? Rule::Operand()
                                 : grid_dimensions(rule, kind.family, data_inputs);
  for (const Rule::Dimension& dimension : grid) {
    const bool is_free = !dimension.empty() && can_cut(rule, dimension[0], kind.family);
    kind.grid.push_back(is_free ? GridAxis{rule.factors[dimension[0]].size, searched} : GridAxis());
  }
  for (std::size_t i = 0; i < data_inputs; ++i) {
    kind.inputs.push_back(operand_of(graph.tensor(op.inputs[i]), rule.inputs[i], grid));
  }
  for (std::size_t i = 0; i < op.outputs.size(); ++i) {
    kind.outputs.push_back(operand_of(graph.tensor(op.outputs[i]), rule.outputs[i], grid));
  }
  apply_family(kind);
  kind.is_cross_batch = graph.attribute_of(op, "cross_batch", 0) != 0;
  if (kind.family == Family::gather) kind.gather_axis = gather_axis_of(graph, op);
  if (graph.notes_of(op).strategy && kind.family == Family::reshape) {
    throw InputError("a Reshape takes its layouts from its neighbours; remove its strategy");
  }
  if (op.known_type() != "Cast") kind.pin = graph.notes_of(op).strategy;
  return kind;
}

NodeKind kind_of_holder(const Tensor& tensor) {
  Operand operand{tensor.shape, std::vector<int>(tensor.shape.size()), tensor.type.bytes};
  std::iota(operand.axes.begin(), operand.axes.end(), 0);
  NodeKind kind{Family::holder, {}, {operand}, {operand}};
  for (const std::int64_t size : tensor.shape) kind.grid.push_back({size, searched});
  return kind;
}

}  // namespace shardwright::mindspore
