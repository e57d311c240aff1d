#include "planner/pipeline/chain_floors.h"

#include <limits>
#include "cost/time/node_totals.h"

namespace shardwright {
namespace {

// Each pass under the strategy that suits it best. A strategy that recomputes takes no less than
// its twin that does not, so those count only if there are no others.
Totals least_passes_of(std::span<const Candidate> candidates) {
  if (candidates.empty()) return {};
  Totals least = candidates.front().totals;
  for (const Candidate& candidate : candidates) {
    if (candidate.is_recomputed != candidates.front().is_recomputed) break;
    const Totals& own = candidate.totals;
    least = {std::min(least.forward, own.forward), std::min(least.backward, own.backward),
             std::min(least.weight_gradient, own.weight_gradient)};
  }
  return least;
}

}  // namespace

ChainFloors::ChainFloors(const TimeModel& model, const BlockChain& chain) : model_(model) {
  const StepGraph& step = model.step();
  std::vector<Totals> passes(chain.patterns.size());
  std::vector<std::optional<Inlet>> inlets(chain.patterns.size());
  for (std::uint32_t id = 0; id < chain.patterns.size(); ++id) {
    const BlockChain::Pattern& pattern = chain.patterns[id];
    for (const BlockChain::Node& node : pattern.nodes) {
      if (node.is_stand_in) continue;
      passes[id].add(least_passes_of(model.candidates(node.kind)));
    }
    if (!pattern.inlet) continue;
    const KindId kind = pattern.nodes[*pattern.inlet].kind;
    Inlet& inlet = inlets[id].emplace(
        Inlet{std::numeric_limits<double>::max(),
              step.node_kinds[kind].operands[pattern.inlet_operand].has_gradient});
    for (const Candidate& candidate : model.candidates(kind)) {
      inlet.bytes = std::min(
          inlet.bytes, bytes_to_send(candidate.ports[pattern.inlet_operand], model.deployment()));
    }
  }
  for (std::size_t block = 0; block < chain.block_count(); ++block) {
    passes_before_.push_back(passes_before_.back());
    for (const std::uint32_t id : chain.patterns_of(block)) passes_before_.back().add(passes[id]);
    inlets_.push_back(inlets[chain.patterns_of(block).front()]);
  }
}

Totals ChainFloors::passes_of_blocks(std::size_t first_block, std::size_t end_block) const {
  const Totals& before = passes_before_[first_block];
  const Totals& after = passes_before_[end_block];
  return {after.forward - before.forward, after.backward - before.backward,
          after.weight_gradient - before.weight_gradient};
}

Totals ChainFloors::receiving(std::size_t block, const Schedule& schedule,
                              std::uint32_t part) const {
  const std::optional<Inlet>& inlet = inlets_[block];
  if (part == 0 || !inlet) return {};
  const double seconds = model_.network().send_seconds(inlet->bytes, schedule.stage_of(part - 1),
                                                       schedule.stage_of(part));
  return totals_of_send(seconds, inlet->has_gradient, model_.deployment());
}

}  // namespace shardwright
