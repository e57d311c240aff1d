#include "planner/launch/recipe_floors.h"

#include "cost/time/roofline.h"
#include "planner/launch/weight_floor.h"

namespace shardwright {
namespace {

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
  loads.layers.reserve(cuts_.starts().size());
  for (std::size_t block = 0; block < chain.block_count(); ++block) {
    const std::size_t next = loads.layers.size();
    bool starts_layer = next < cuts_.starts().size() && cuts_.starts()[next] == block;
    for (const std::uint32_t pattern : chain.patterns_of(block)) {
      if (std::exchange(starts_layer, false)) {
        loads.layers.push_back(by_pattern[pattern]);
      } else {
        loads.layers.back().add(by_pattern[pattern]);
      }
    }
  }
  return loads;
}

std::vector<ReplicaFloor> RecipeFloors::price_replica(const GivenRecipe& replica) const {
  const Step& step = step_of(replica.micro_batch.value(), replica.recompute);
  auto [mesh, recipe] = lay_out(replica);
  const TimeModel model(step.model, models_.deployment_for(replica, std::move(mesh),
                                                           step.model.deployment().micro_batches));
  const ModelSource source(model, {.filter = filter_for(recipe, model)});
  const StrategyFilter filter = [&](KindId kind) { return source.offered(kind); };
  std::vector<ReplicaFloor> floors;
  for (std::uint32_t id = 0; id < step.chain.patterns.size(); ++id) {
    floors.emplace_back(step.chain.patterns[id], model, recipe, filter);
  }
  return floors;
}

const std::vector<ReplicaFloor>& RecipeFloors::floors_of(const GivenRecipe& replica) const {
  return replicas_.get(
      {replica.tensor, replica.context, replica.expert, replica.expert_tensor.value(),
       replica.micro_batch.value(), replica.is_sequence_parallel ? 1 : 0,
       static_cast<std::int64_t>(replica.recompute)},
      [&] { return price_replica(replica); });
}

LayerLoads RecipeFloors::activations_of(const GivenRecipe& split) const {
  return with_experts(split, floors_of(replica_of(split)), !cuts_context_axis(split));
}

LayerLoads RecipeFloors::activations_on_own_axes(const GivenRecipe& split) const {
  GivenRecipe replica = replica_of(split);
  if (cuts_context_axis(split)) replica.expert = split.expert;
  return with_experts(split, floors_of(replica), true);
}

double RecipeFloors::seconds_without_experts(const GivenRecipe& split) const {
  const std::vector<ReplicaFloor>& floors = floors_of(replica_of(split));
  const bool counts_resharding = !cuts_context_axis(split);
  double seconds = 0;
  const BlockChain& chain = step_of(*split.micro_batch, split.recompute).chain;
  for (std::size_t block = 0; block < chain.block_count(); ++block) {
    for (const std::uint32_t pattern : chain.patterns_of(block)) {
      seconds += floors[pattern].load(counts_resharding).seconds();
    }
  }
  return seconds;
}

LayerLoads RecipeFloors::with_experts(const GivenRecipe& split,
                                      std::span<const ReplicaFloor> floors,
                                      bool counts_resharding) const {
  std::vector<LayerLoad> loads;
  for (const ReplicaFloor& floor : floors) loads.push_back(floor.load(counts_resharding));
  if (std::ranges::any_of(floors, &ReplicaFloor::has_experts)) {
    auto [mesh, recipe] = lay_out(split);
    const Deployment deployment = models_.deployment_for(split, std::move(mesh), 1);
    const Network network(deployment.mesh, deployment.cluster, split.stages);
    for (std::size_t i = 0; i < loads.size(); ++i) {
      loads[i].totals.forward += floors[i].seconds_of_experts(recipe, network, deployment);
    }
  }
  return by_layer(step_of(*split.micro_batch, split.recompute).chain, loads);
}

const LayerLoad& RecipeFloors::load_of_example(Recompute recompute) const {
  return examples_.get(recompute, [&] {
    const Step& step = step_of(1, recompute);
    const std::vector<ReplicaFloor>& alone =
        floors_of(replica_of({.micro_batch = 1, .recompute = recompute}));
    LayerLoad total;
    for (std::size_t block = 0; block < step.chain.block_count(); ++block) {
      for (const std::uint32_t pattern : step.chain.patterns_of(block)) {
        total.add(arithmetic_of_pattern(step.chain.patterns[pattern], step.model));
        total.saved_bytes += alone[pattern].load(true).saved_bytes;
      }
    }
    for (const LayerLoad& layer : state_.layers) total.state_bytes += layer.state_bytes;
    return total;
  });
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
