#include "planner/launch/recipe_floors.h"

#include <numeric>

#include "cost/time/node_totals.h"
#include "cost/time/roofline.h"
#include "planner/launch/weight_floor.h"
#include "planner/relaxation/pattern_problem.h"

namespace shardwright {
namespace {

// The fewest devices that run a micro-batch together: those of the tensor, context and expert
// degrees. These are the closest devices, so a job is a row of such replicas. Calling them stages
// lays them on the network as the job does.
GivenRecipe replica_of(const GivenRecipe& split) {
  GivenRecipe replica = split;
  const bool has_whole_experts = split.has_experts_on_tensor_axis();
  const std::int64_t own_expert = has_whole_experts ? split.expert / split.tensor : split.expert;
  replica.data =
      split.has_closest_experts ? split.expert : own_expert / std::gcd(own_expert, split.context);
  replica.stages = split.stages * split.data / replica.data;
  replica.expert_tensor = has_whole_experts ? 1 : split.tensor;
  replica.zero = 0;
  return replica;
}

// More replicas could share the work of an operation that has no batch, such as a lookup of
// positions. So one replica says nothing about a block that has one.
bool has_only_batched_operations(const BlockChain::Pattern& pattern, const StepGraph& step) {
  return std::ranges::all_of(pattern.nodes, [&](const BlockChain::Node& node) {
    const NodeKind& kind = step.node_kinds[node.kind];
    return kind.role != NodeRole::operation || node.is_stand_in || has_mark(Batching::kBatch, kind);
  });
}

BlockChain::Pattern without_weights(BlockChain::Pattern pattern, const StepGraph& step) {
  for (BlockChain::Node& node : pattern.nodes) {
    if (step.node_kinds[node.kind].role == NodeRole::parameter) node = {node.kind, true};
  }
  return pattern;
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

LayerLoad least_activations_of(const BlockChain::Pattern& whole, const TimeModel& model,
                               const StrategyFilter& filter) {
  LayerLoad load;
  if (!has_only_batched_operations(whole, model.step())) return load;
  const BlockChain::Pattern pattern = without_weights(whole, model.step());
  load.totals.forward = least_cost_of(pattern, {.passes = 1}, model, filter);
  load.saved_bytes = least_cost_of(pattern, {.seconds_per_byte = 1, .in_flight = 1}, model, filter);
  if (!pattern.inlet) return load;
  const KindId inlet = pattern.nodes[*pattern.inlet].kind;
  load.sends_gradient_back =
      model.step().node_kinds[inlet].operands[pattern.inlet_operand].has_gradient;
  load.received_bytes = std::numeric_limits<double>::infinity();
  for (const Strategy strategy : filter(inlet)) {
    const Port& port = model.candidates(inlet)[strategy].ports[pattern.inlet_operand];
    load.received_bytes = std::min(load.received_bytes, bytes_to_send(port, model.deployment()));
  }
  return load;
}

LayerLoad arithmetic_of_pattern(const BlockChain::Pattern& pattern, const TimeModel& model) {
  LayerLoad load;
  for (const BlockChain::Node& node : pattern.nodes) {
    const NodeKind& kind = model.step().node_kinds[node.kind];
    if (node.is_stand_in || !has_mark(Batching::kBatch, kind)) continue;
    const Totals least = least_totals(kind, model.deployment());
    load.totals.forward +=
        (kind.can_recompute ? 2 : 1) * least.forward + least.backward + least.weight_gradient;
  }
  return load;
}

}  // namespace

RecipeFloors::RecipeFloors(const RecipeModels& models, const LayerCuts& cuts, std::int64_t batch)
    : models_(models), cuts_(cuts), batch_(batch), state_(weights_of({.micro_batch = batch})) {}

const RecipeFloors::Step& RecipeFloors::step_of(std::int64_t examples, Recompute recompute) const {
  return steps_.get({examples, recompute}, [&] {
    const TimeModel& model = models_.unsplit(batch_ / examples, recompute, true);
    return Step{model, BlockChain(model)};
  });
}

LayerLoads RecipeFloors::by_layer(const BlockChain& chain,
                                  std::span<const LayerLoad> by_pattern) const {
  LayerLoads loads;
  for (std::size_t block = 0; block < chain.blocks.size(); ++block) {
    const LayerLoad& load = by_pattern[chain.blocks[block].pattern];
    const std::size_t next = loads.layers.size();
    if (next < cuts_.starts().size() && cuts_.starts()[next] == block) {
      loads.layers.push_back(load);
    } else {
      loads.layers.back().add(load);
    }
  }
  return loads;
}

LayerLoads RecipeFloors::price_replica(const GivenRecipe& replica) const {
  const Step& step = step_of(replica.data * replica.micro_batch.value(), replica.recompute);
  auto [mesh, recipe] = lay_out(replica);
  const TimeModel model(step.model, models_.deployment_for(replica, std::move(mesh),
                                                           step.model.deployment().micro_batches));
  const StrategyFilter filter = filter_for(recipe, model);
  std::vector<LayerLoad> loads;
  for (std::uint32_t id = 0; id < step.chain.patterns.size(); ++id) {
    loads.push_back(least_activations_of(step.chain.patterns[id], model, filter));
  }
  return by_layer(step.chain, loads);
}

const LayerLoads& RecipeFloors::activations_of(const GivenRecipe& split) const {
  const GivenRecipe replica = replica_of(split);
  return replicas_.get(
      {replica.tensor, replica.context, replica.data, replica.expert, replica.expert_tensor.value(),
       replica.micro_batch.value(), replica.is_sequence_parallel ? 1 : 0,
       static_cast<std::int64_t>(replica.recompute)},
      [&] { return price_replica(replica); });
}

LayerLoads RecipeFloors::arithmetic_of(const GivenRecipe& split) const {
  LayerLoads loads = arithmetic_.get(split.recompute, [&] {
    const Step& step = step_of(1, split.recompute);
    std::vector<LayerLoad> by_pattern;
    for (std::uint32_t id = 0; id < step.chain.patterns.size(); ++id) {
      by_pattern.push_back(arithmetic_of_pattern(step.chain.patterns[id], step.model));
    }
    LayerLoads example = by_layer(step.chain, by_pattern);
    const LayerLoads alone = price_replica({.micro_batch = 1, .recompute = split.recompute});
    for (std::size_t i = 0; i < example.layers.size(); ++i) {
      example.layers[i].saved_bytes = alone.layers[i].saved_bytes;
    }
    return example;
  });
  const double examples = static_cast<double>(split.micro_batch.value()) /
                          static_cast<double>(split.tensor * split.context);
  for (LayerLoad& load : loads.layers) {
    load.totals.forward *= examples;
    load.saved_bytes *= examples;
  }
  return loads;
}

LayerLoads RecipeFloors::least_state_of(const GivenRecipe& split) const {
  const auto devices = static_cast<double>(split.tensor * split.context * split.data);
  LayerLoads loads{std::vector<LayerLoad>(state_.layers.size())};
  for (std::size_t i = 0; i < loads.layers.size(); ++i) {
    loads.layers[i].state_bytes = state_.layers[i].state_bytes / devices;
  }
  return loads;
}

// The weights are the same in every step, so any will do.
LayerLoads RecipeFloors::weights_of(const GivenRecipe& recipe) const {
  const Step& step = step_of(batch_, Recompute::never);
  auto [mesh, uses] = lay_out(recipe);
  const Deployment deployment = models_.deployment_for(
      recipe, std::move(mesh), batch_ / recipe.data / recipe.micro_batch.value());
  const WeightFloor floor(step.model.step(), uses, deployment);
  std::vector<LayerLoad> loads(step.chain.patterns.size());
  for (std::uint32_t id = 0; id < loads.size(); ++id) {
    loads[id].add(floor.load_of(step.chain.patterns[id]));
  }
  return by_layer(step.chain, loads);
}

}  // namespace shardwright
