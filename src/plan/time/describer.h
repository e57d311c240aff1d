#pragma once

#include <functional>
#include <map>
#include <span>

#include "cost/time/time_model.h"
#include "plan/sharding.h"

namespace shardwright {

// Makes a plan's entries for single operators and tensors. It keeps the rules of the kernels that
// it has seen, so it is for one thread and one stretch of a model.
class Describer {
 public:
  explicit Describer(const TimeModel& model);

  // A member of a kernel, under one of that kernel's candidates.
  PlacedOperator member(NodeId kernel, std::size_t index, const Candidate& candidate);
  PlacedTensor held(NodeId node, const Candidate& candidate) const;
  // An operator that does not run. A Transpose shows the layout in which its tensor is held. Folded
  // constants are whole, and so is a mask that is never built.
  PlacedOperator idle(const Operator& op, std::span<const Strategy> strategies);
  // Any operator, under a whole plan.
  PlacedOperator operator_in(OperatorId id, std::span<const Strategy> strategies);

 private:
  // A layout, and the unmerged shape that it refers to.
  struct Placement {
    Shape view;
    Layout layout;
  };

  static Placement placement_by_factors(const Rule& rule, const Rule::Operand& operand,
                                        const Layout& loops);
  const KernelRule& rule_under(NodeId kernel, const Candidate& candidate);
  Placement as_seen(TensorId id, const Layout& of_root) const;
  std::optional<Placement> inner_placement(TensorId id, std::span<const Strategy> strategies);
  PlacedTensor tensor(TensorId id, const Placement& placement, Shape* pieces = nullptr) const;
  PlacedOperator operation(
      const Operator& op,
      const std::function<Placement(std::size_t, TensorId)>& placement_of) const;

  const TimeModel& model_;
  const Analysis& analysis_;
  const Graph& graph_;
  const Mesh& mesh_;
  // By kernel, and by whether it shares key heads.
  std::map<std::pair<NodeId, bool>, KernelRule> rules_;
};

// The nodes behind a plan's `parameters`, or behind its `tensors`.
PackedList holders_of(const StepGraph& step, NodeRole role);
// The losses come after all of the input's operators.
std::size_t count_operators_before_losses(const Graph& graph);

}  // namespace shardwright
