#include "planner/pipeline/chain_floors.h"

#include "cost/time/node_totals.h"
#include "cost/time/roofline.h"

namespace shardwright {

ChainFloors::ChainFloors(const TimeModel& model, const BlockChain& chain) : model_(model) {
  const StepGraph& step = model.step();
  std::vector<Totals> arithmetic(chain.patterns.size());
  std::vector<std::optional<Inlet>> inlets(chain.patterns.size());
  for (std::uint32_t id = 0; id < chain.patterns.size(); ++id) {
    const BlockChain::Pattern& pattern = chain.patterns[id];
    for (const BlockChain::Node& node : pattern.nodes) {
      if (node.is_stand_in) continue;
      arithmetic[id].add(least_totals(step.node_kinds[node.kind], model.deployment()));
    }
    if (!pattern.inlet) continue;
    const KindId kind = pattern.nodes[*pattern.inlet].kind;
    Inlet& inlet = inlets[id].emplace(
        Inlet{kNoMemoryLimit, step.node_kinds[kind].operands[pattern.inlet_operand].has_gradient});
    for (const Candidate& candidate : model.candidates(kind)) {
      inlet.bytes = std::min(inlet.bytes, candidate.ports[pattern.inlet_operand].bytes);
    }
  }
  for (const BlockChain::Block& block : chain.blocks) {
    arithmetic_before_.push_back(arithmetic_before_.back());
    arithmetic_before_.back().add(arithmetic[block.pattern]);
    inlets_.push_back(inlets[block.pattern]);
  }
}

Totals ChainFloors::arithmetic_of(std::size_t first_block, std::size_t end_block) const {
  const Totals& before = arithmetic_before_[first_block];
  const Totals& after = arithmetic_before_[end_block];
  return {after.forward - before.forward, after.backward - before.backward,
          after.weight_gradient - before.weight_gradient};
}

Totals ChainFloors::receiving(std::size_t block, const Schedule& schedule,
                              std::uint32_t part) const {
  const std::optional<Inlet>& inlet = inlets_[block];
  if (part == 0 || !inlet) return {};
  const double seconds = model_.network().send_seconds(
      static_cast<double>(inlet->bytes), schedule.stage_of(part - 1), schedule.stage_of(part));
  return totals_of_send(seconds, inlet->has_gradient, model_.deployment().cluster);
}

}  // namespace shardwright
