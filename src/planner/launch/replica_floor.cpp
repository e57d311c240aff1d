#include "planner/launch/replica_floor.h"

#include <bit>

#include "cost/time/candidate_costs.h"
#include "cost/time/node_totals.h"
#include "planner/relaxation/pattern_problem.h"

namespace shardwright {
namespace {

// More replicas could share the work of an operation that has no batch, such as a lookup of
// positions. So one replica says nothing about a block that has one.
bool has_only_batched_operations(const BlockChain::Pattern& pattern, const StepGraph& step) {
  return std::ranges::all_of(pattern.nodes, [&](const BlockChain::Node& node) {
    const NodeKind& kind = step.node_kinds[node.kind];
    return kind.role != NodeRole::operation || node.is_stand_in || has_mark(Batching::kBatch, kind);
  });
}

double least_cost_of(const BlockChain::Pattern& pattern, const Prices& prices,
                     const TimeModel& model, const StrategyFilter& filter) {
  const PatternProblem problem(model, pattern, prices, filter);
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t inlet = 0; inlet < problem.costs().height(); ++inlet) {
    least = std::min(least, std::ranges::min(problem.costs()[inlet]));
  }
  return least;
}

void add_least_input(const BlockChain::Pattern& pattern, const TimeModel& model,
                     const StrategyFilter& filter, LayerLoad& load) {
  const KindId inlet = pattern.nodes[pattern.inlet.value()].kind;
  load.sends_gradient_back =
      model.step().node_kinds[inlet].operands[pattern.inlet_operand].has_gradient;
  load.received_bytes = std::numeric_limits<double>::infinity();
  for (const Strategy strategy : filter(inlet)) {
    const Port& port = model.candidate(inlet, strategy).ports[pattern.inlet_operand];
    load.received_bytes = std::min(load.received_bytes, bytes_to_send(port, model.deployment()));
  }
}

}  // namespace

GivenRecipe replica_of(const GivenRecipe& split) {
  GivenRecipe replica{.tensor = split.tensor,
                      .stages = split.stages * split.data,
                      .context = split.context,
                      .micro_batch = split.micro_batch,
                      .is_sequence_parallel = split.is_sequence_parallel,
                      .recompute = split.recompute};
  const bool has_whole_experts = split.has_experts_on_tensor_axis();
  replica.expert_tensor = has_whole_experts ? 1 : split.tensor;
  replica.expert = has_whole_experts ? split.tensor : 1;
  return replica;
}

bool cuts_context_axis(const GivenRecipe& split) {
  return !split.has_closest_experts && split.expert > replica_of(split).expert &&
         split.expert < replica_of(split).expert * split.context;
}

ReplicaFloor::ReplicaFloor(const BlockChain::Pattern& pattern, const TimeModel& model,
                           const Recipe& recipe, const StrategyFilter& filter)
    : recipe_(recipe), expert_groups_(model.deployment().mesh.size_of(recipe.expert)) {
  if (!has_only_batched_operations(pattern, model.step())) return;
  // A stand-in takes no time.
  BlockChain::Pattern own = pattern;
  for (BlockChain::Node& node : own.nodes) {
    const NodeKind& kind = model.step().node_kinds[node.kind];
    if (kind.role == NodeRole::parameter) node = {node.kind, true};
    if (!kind.experts || std::exchange(node.is_stand_in, true)) continue;
    Mixture& mixture = mixtures_.emplace_back(Mixture{&kind, {}});
    for (const Strategy strategy : filter(node.kind)) {
      mixture.candidates.push_back(model.candidate(node.kind, strategy));
    }
  }
  std::erase_if(own.edges, [&](const BlockChain::Edge& edge) {
    return model.step().node_kinds[own.nodes[edge.source].kind].role == NodeRole::parameter;
  });
  load_.totals.forward = least_cost_of(own, {.passes = 1}, model, filter);
  load_.saved_bytes = least_cost_of(own, {.seconds_per_byte = 1, .in_flight = 1}, model, filter);
  if (own.inlet) add_least_input(own, model, filter, load_);
  own.edges.clear();
  kernels_ = load_;
  kernels_.totals.forward = least_cost_of(own, {.passes = 1}, model, filter);
  kernels_.saved_bytes = least_cost_of(own, {.seconds_per_byte = 1, .in_flight = 1}, model, filter);
}

// The data axes are left to hold copies, since the kind has only the replica's own examples.
Candidate ReplicaFloor::on_mesh_of_split(Candidate candidate, const NodeKind& kind,
                                         const Recipe& recipe, const Mesh& mesh) const {
  const Layout own = std::exchange(candidate.loops, Layout());
  for (const AxisSet Recipe::*use : {&Recipe::tensor, &Recipe::context}) {
    if (recipe_.*use == 0) continue;
    candidate.loops =
        candidate.loops.with(recipe.*use, own.role_of(std::countr_zero(recipe_.*use)));
  }
  candidate.expert_axes = recipe.expert;
  for (const std::uint32_t input : kind.experts->stacked_inputs) {
    candidate.ports[input].bytes /= mesh.size_of(recipe.expert) / expert_groups_;
  }
  return candidate;
}

double ReplicaFloor::seconds_of_experts(const Recipe& recipe, const Network& network,
                                        const Deployment& deployment) const {
  double seconds = 0;
  for (const Mixture& mixture : mixtures_) {
    double least = std::numeric_limits<double>::infinity();
    for (const Candidate& own : mixture.candidates) {
      Candidate candidate = on_mesh_of_split(own, *mixture.kind, recipe, network.mesh());
      price_candidate(*mixture.kind, network, deployment, candidate);
      const Totals& totals = candidate.totals;
      least = std::min(least, totals.forward + totals.backward + totals.weight_gradient);
    }
    seconds += least;
  }
  return seconds;
}

}  // namespace shardwright
