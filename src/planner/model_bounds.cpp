#include "planner/model_bounds.h"

#include <algorithm>
#include <vector>

#include "cost/time/roofline.h"

namespace shardwright {
namespace {

bool is_batch(Batching::Marks marks) { return (marks & Batching::kBatch) != 0; }

bool has_batch(const NodeKind& kind, const Rule::Dimension& dimension) {
  return std::ranges::any_of(dimension,
                             [&](FactorId factor) { return is_batch(kind.marks[factor]); });
}

bool has_batch(const NodeKind& kind, const Rule::Operand& operand) {
  return std::ranges::any_of(operand,
                             [&](const Rule::Dimension& one) { return has_batch(kind, one); });
}

// True if the batch is at most one loop of the operation, and no operand merges it with another.
bool keeps_batch_apart(const NodeKind& kind) {
  if (std::ranges::count_if(kind.marks, is_batch) > 1) return false;
  for (const auto* operands : {&kind.rule.inputs, &kind.rule.outputs}) {
    for (const Rule::Operand& operand : *operands) {
      for (const Rule::Dimension& dimension : operand) {
        if (dimension.size() > 1 && has_batch(kind, dimension)) return false;
      }
    }
  }
  return true;
}

// An operation that keeps nothing, such as an addition, has a free backward pass if it only hands
// its gradient on. If it broadcasts or reduces over the batch, that is so for one example alone.
bool is_free_for_one_example(const NodeKind& kind) {
  if (kind.work == Work::none || std::ranges::any_of(kind.operands, &Operand::is_kept))
    return false;
  const std::vector<Rule::Operand>& inputs = kind.rule.inputs;
  const bool result_has_batch = has_batch(kind, kind.rule.outputs.back());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (kind.operands[i].has_gradient && has_batch(kind, inputs[i]) != result_has_batch)
      return true;
  }
  return false;
}

}  // namespace

Bytes state_bytes(const TimeModel& model) {
  const Training& training = model.deployment().training;
  Bytes total = 0;
  const std::vector<std::int64_t> counts = model.step().count_kinds();
  for (KindId id = 0; id < counts.size(); ++id) {
    const NodeKind& kind = model.step().node_kinds[id];
    if (kind.role != NodeRole::parameter) continue;
    const double bytes = kind.operands[0].element_bytes;
    const double trained = kind.operands[0].has_gradient
                               ? training.gradient_bytes(bytes) + training.state_bytes(bytes)
                               : 0;
    total += counts[id] * whole_bytes(element_count(kind.operands[0].view), bytes + trained);
  }
  return total;
}

// Take a plan for k * p micro-batches, and use its layouts and reshardings for k. Each shard along
// the batch grows at most p times, and so does the time of each kernel and collective, which runs
// 1/p as often. So that plan is no slower, provided that it exists. It does if a larger batch
// allows every layout that a smaller one allows. That fails where layouts must be even or
// contiguous: tokens merged from batch and sequence can be cut along the sequence only once the
// batch is cut into single examples. Options that filter strategies by their sizes break the
// argument too.
bool more_micro_batches_never_help(const TimeModel& model, const Deployment& deployment) {
  if (deployment.is_portable || !deployment.pins.empty() || deployment.switches.aligns_slices ||
      deployment.switches.fully_uses_devices) {
    return false;
  }
  for (KindId kind = 0; kind < model.step().node_kinds.size(); ++kind) {
    const NodeKind& one = model.step().node_kinds[kind];
    if (!keeps_batch_apart(one) || is_free_for_one_example(one)) return false;
  }
  return true;
}

double least_seconds_of(const TimeModel& model, std::int64_t devices) {
  const Deployment& own = model.deployment();
  Totals sum;
  for (NodeId node = 0; node < model.step().kernel_count; ++node) {
    sum.add(least_totals(model.step().kind_of(node), own));
  }
  return (sum.forward + sum.backward) *
         static_cast<double>(own.micro_batches * own.mesh.device_count()) /
         static_cast<double>(devices);
}

}  // namespace shardwright
