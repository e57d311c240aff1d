#include "planner/configuration_space.h"

#include <fmt/format.h>

#include <numeric>

#include "plan/text/text.h"
#include "planner/model_bounds.h"
#include "planner/real_cost.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

// The nodes whose neighbours are worth a look, among some: the best, and the best meshes of two
// axes for the few most promising numbers of stages and micro-batches.
std::vector<std::size_t> promising_nodes(const Configurations& tree, const auto& is_candidate) {
  constexpr double kPromising = 1.03;
  constexpr std::size_t kMostCounts = 2;
  const auto promise_of = [&](std::size_t index) {
    const PlannerNode& node = tree.nodes[index];
    return std::tuple(cost_of(node.best), node.lower_bound(), node.least_peak);
  };
  std::vector<std::size_t> order;
  for (std::size_t index = 0; index < tree.nodes.size(); ++index) {
    const PlannerNode& node = tree.nodes[index];
    if (is_candidate(node) && node.is_bounded() && node.refusal.empty()) order.push_back(index);
  }
  if (order.empty()) return {};
  std::ranges::stable_sort(order, {}, promise_of);
  std::vector<std::size_t> found{is_candidate(tree.nodes[tree.best()]) ? tree.best()
                                                                       : order.front()};
  const auto best_cost = static_cast<double>(cost_of(tree.nodes[found.front()].best));
  std::set<std::pair<std::uint32_t, std::int64_t>> counts;
  for (const std::size_t index : order) {
    const PlannerNode& node = tree.nodes[index];
    const bool is_promising =
        counts.empty() || static_cast<double>(node.lower_bound()) <= kPromising * best_cost;
    if (node.mesh.axis_count() == 2 && is_promising && counts.size() < kMostCounts &&
        counts.emplace(node.stages, node.micro_batches).second) {
      found.push_back(index);
    }
  }
  return found;
}

// The devices of all stages as one mesh, whose first axis has grown.
Mesh merged_over_stages(const Mesh& mesh, std::int64_t stages) {
  std::vector<Mesh::Axis> axes = mesh.axes();
  axes.front().size *= stages;
  return Mesh(std::move(axes));
}

}  // namespace

ConfigurationSpace::ConfigurationSpace(const PlannerInput& input, ModelCache& models)
    : input_(input) {
  const Deployment& fixed = input.deployment;
  std::shared_ptr<const PricedModel> priced;
  if (input.chooses_mesh) {
    // Nothing that is read here depends on the mesh, but a pin might name an axis that it lacks.
    Deployment plain = fixed;
    plain.pins.clear();
    priced = models.price(plain);
  } else {
    priced = models.get({fixed.mesh, fixed.micro_batches});
  }
  if (!input.is_explored()) return;
  const TimeModel& model = *priced->timed();
  const std::int64_t devices = input.device_count();
  batch_size_ = model.analysis().batching.batch_size();
  if (input.pipelines.allows_stages()) {
    block_count_ = model.analysis().block_starts().size() - 1;
    least_seconds_ = least_seconds_of(model, devices);
    find_stage_counts(input.chooses_micro_batches ? batch_size_ : fixed.micro_batches);
  }
  for (const std::uint32_t stages : stage_counts_) {
    if (input.chooses_mesh) catalogues_.try_emplace(stages, devices / stages, model, fixed.pins);
  }
  inherits_bounds_ = more_micro_batches_never_help(model, fixed);
  least_state_bytes_ = state_bytes(model) / devices;
  edge_kind_count_ = model.step().edge_kinds.size();
}

std::vector<Schedule> ConfigurationSpace::schedules_for(const Configuration& configuration) const {
  Deployment deployment = input_.deployment;
  deployment.micro_batches = configuration.micro_batches;
  deployment.pipeline.stages = configuration.stages;
  return input_.pipelines.schedules_for(deployment.schedule(), block_count_);
}

void ConfigurationSpace::find_stage_counts(std::int64_t batch_size) {
  const std::optional<std::uint32_t> asked = input_.pipelines.stages;
  // One micro-batch suits every schedule.
  const std::int64_t micro_batches = input_.chooses_micro_batches ? 1 : batch_size;
  for (const std::int64_t count : divisors_of(input_.device_count())) {
    if (count == 1 || count > static_cast<std::int64_t>(block_count_) ||
        asked.value_or(count) != count)
      continue;
    const auto stages = static_cast<std::uint32_t>(count);
    if (!schedules_for({{}, micro_batches, stages}).empty()) stage_counts_.push_back(stages);
  }
  if (!asked) return;
  if (stage_counts_.size() > 1) {
    if (ScheduleSimulation::can_simulate(schedules_for({{}, micro_batches, *asked}).front()))
      return;
    throw InputError(fmt::format(
        "a schedule may have at most {} parts times micro-batches; give fewer --micro-batches",
        count_text(ScheduleSimulation::kMostPartRuns)));
  }
  if (schedules_for({{}, 1, *asked}).empty()) {
    throw InputError(
        fmt::format("{}: it can be cut into at most {}, which is too few for {} under this "
                    "schedule; give fewer "
                    "--stages or --chunks",
                    input_.file_name, plural(static_cast<std::int64_t>(block_count_), "part"),
                    plural(*asked, "stage")));
  }
  throw InputError(fmt::format(
      "the interleaved schedule takes {} in groups of about {}, and they do not divide so; give "
      "--micro-batches a multiple of {}",
      micro_batches_text(micro_batches), *asked, *asked));
}

std::vector<Mesh> ConfigurationSpace::first_meshes(std::uint32_t stages) const {
  if (input_.chooses_mesh) return catalogues_.at(stages).usual();
  const Mesh& mesh = input_.deployment.mesh;
  return {stages == stage_counts_.back() ? mesh : merged_over_stages(mesh, stage_counts_.back())};
}

std::vector<std::int64_t> ConfigurationSpace::micro_batch_counts() const {
  return input_.chooses_micro_batches ? divisors_of(batch_size_)
                                      : std::vector{input_.deployment.micro_batches};
}

std::string ConfigurationSpace::coverage(const Configurations& tree) const {
  const PipelineChoice& choice = input_.pipelines;
  if (!input_.chooses_mesh && !choice.allows_stages()) return "";
  std::string text = !input_.chooses_mesh ? input_.deployment.mesh.to_string()
                     : is_state_too_large()
                         ? "every mesh"
                         : tree.coverage(catalogues_, input_.chooses_micro_batches);
  if (tree.needs_stages) {
    text = fmt::format("{} on {}", plural(choice.stages.value(), "stage"), text);
  } else if (choice.allows_stages() && text.starts_with("every")) {
    text = "any number of stages on " + text;
  }
  if (choice.kind) text += fmt::format(", under {}", name_of(*choice.kind));
  if (choice.chunks) text += fmt::format(", with {}", plural(*choice.chunks, "chunk"));
  return text;
}

Pipeline ConfigurationSpace::any_pipeline_for(const Configuration& configuration) const {
  if (configuration.stages == 1) return {};
  const Schedule schedule = schedules_for({{}, 1, configuration.stages}).front();
  return {schedule.stages, schedule.kind, schedule.chunks};
}

PlannerNode ConfigurationSpace::root_on(const Mesh& mesh, std::uint32_t stages,
                                        bool is_usual) const {
  // A number of micro-batches that suits the user's pipeline would be unfair to a plan without one.
  if (stages < input_.pipelines.stages.value_or(1)) return {{mesh, 1, stages}, is_usual, true};
  return {{mesh, input_.deployment.micro_batches, stages}, is_usual, input_.chooses_micro_batches};
}

// One micro-batch must pass all stages in turn, which rules out most pipelines with fewer
// micro-batches than stages.
std::size_t ConfigurationSpace::add_node(PlannerNode node, Configurations& tree) const {
  if (node.stages > node.micro_batches) {
    node.best = only_bound(
        cost_of_seconds(least_seconds_ * node.stages / static_cast<double>(node.micro_batches)));
  }
  return tree.find_or_add(node);
}

std::size_t ConfigurationSpace::add(const Configuration& configuration,
                                    Configurations& tree) const {
  return add_node({configuration, true, input_.chooses_micro_batches}, tree);
}

void ConfigurationSpace::start(Configurations& tree) const {
  tree.inherits_bounds = inherits_bounds_;
  tree.needs_stages = input_.pipelines.stages.value_or(1) > 1;
  for (const std::uint32_t stages : stage_counts_) {
    for (const Mesh& mesh : first_meshes(stages)) {
      const bool has_one_count = stages > 1 && mesh.axis_count() > 2 && input_.chooses_mesh &&
                                 input_.chooses_micro_batches;
      add_node(has_one_count ? with_most_micro_batches(mesh, stages) : root_on(mesh, stages, true),
               tree);
    }
  }
  is_state_too_large() ? rule_out_everything(tree) : add_context_axes(tree);
}

// Meshes of three axes take long to bound, so with stages each gets one number of micro-batches at
// first: that which leaves one example for each group of devices.
PlannerNode ConfigurationSpace::with_most_micro_batches(const Mesh& mesh,
                                                        std::uint32_t stages) const {
  return {{mesh, batch_size_ / std::gcd(mesh.axes().front().size, batch_size_), stages}};
}

// A pipeline needs many micro-batches, and splitting the sequence leaves examples for more of them.
void ConfigurationSpace::add_context_axes(Configurations& tree) const {
  if (!input_.chooses_micro_batches) return;
  for (const auto& [stages, catalogue] : catalogues_) {
    for (const Mesh& mesh : catalogue.with_short_context_axis()) {
      const PlannerNode node = with_most_micro_batches(mesh, stages);
      if (stages > 1 && node.micro_batches >= stages) add_node(node, tree);
    }
  }
}

// Nothing fits, so all that is left to find out is by how much. One example at a time needs least.
void ConfigurationSpace::rule_out_everything(Configurations& tree) const {
  const std::vector<std::int64_t> counts = micro_batch_counts();
  const std::uint32_t stages = input_.pipelines.stages.value_or(1);
  for (const Mesh& mesh : first_meshes(stages)) add({mesh, counts.back(), stages}, tree);
  for (PlannerNode& node : tree.nodes) {
    node.covers_multiples = false;
    node.best = proved_infeasible(fmt::format(
        "even spread over all devices, the weights with any gradients and optimizer state take {} "
        "on each, which is over the memory limit",
        bytes_text(static_cast<double>(least_state_bytes_))));
    const bool is_extreme =
        node.micro_batches == counts.front() || node.micro_batches == counts.back();
    if (is_extreme && node.stages == stages && node.bounded_to == 0)
      node.task = {PlannerTask::Kind::bound};
  }
}

// A refused node branches too: a pin may suit more micro-batches though it does not suit fewer.
// Only the first node of a mesh must be looked at before it branches. Others need not be, if they
// are ruled out already or have too few micro-batches to make a good pipeline.
void ConfigurationSpace::add_multiples(Configurations& tree) const {
  constexpr std::int64_t kFewForEachStage = 2;
  const auto cutoff_of = tree.cutoffs();
  for (std::size_t index = 0; index < tree.nodes.size(); ++index) {
    PlannerNode& parent = tree.nodes[index];
    const Cost bound = tree.bound_of_multiples(parent);
    const bool has_few =
        parent.stages > 1 && parent.micro_batches < kFewForEachStage * parent.stages;
    const bool is_passed_over = parent.micro_batches > 1 && bound < cutoff_of(parent) &&
                                (has_few || parent.lower_bound() >= cutoff_of(parent));
    const bool is_ready = parent.bounded_to > 0 || !parent.refusal.empty() || is_passed_over;
    if (!parent.covers_multiples || parent.has_branched || !is_ready) continue;
    parent.has_branched = true;
    const PlannerNode blank{parent, parent.is_usual, true};
    for (const std::int64_t prime : prime_factors_of(batch_size_ / blank.micro_batches)) {
      PlannerNode multiple = blank;
      multiple.micro_batches *= prime;
      PlannerNode& child = tree.nodes[add_node(multiple, tree)];
      child.covers_multiples = true;
      child.inherited_bound = std::max(child.inherited_bound, bound);
    }
  }
}

bool ConfigurationSpace::add_meshes_with_axes(std::size_t count, Configurations& tree) const {
  const std::size_t before = tree.nodes.size();
  for (const auto& [stages, catalogue] : catalogues_) {
    if (stages == 1 && tree.needs_stages) continue;
    for (const Mesh& mesh : catalogue.with_axes(count))
      add_node(root_on(mesh, stages, false), tree);
  }
  return tree.nodes.size() > before;
}

bool ConfigurationSpace::add_more_meshes(Configurations& tree) const {
  // The kinds of edges measure the work on a mesh. A transformer has about sixty.
  constexpr std::size_t kMostEdgeKindsInAll = 400;
  if (!input_.chooses_mesh || is_very_large(*input_.graph) || is_state_too_large()) return false;
  if (add_meshes_with_axes(2, tree)) return true;
  std::size_t finest_count = 0;
  for (const auto& entry : catalogues_) finest_count += entry.second.with_axes(3).size();
  if (is_small(*input_.graph) && finest_count * edge_kind_count_ <= kMostEdgeKindsInAll) {
    return add_meshes_with_axes(3, tree);
  }
  return add_neighbours(tree);
}

// While a plan without stages might win, it gets the meshes that a run without stages would try.
bool ConfigurationSpace::add_neighbours(Configurations& tree) const {
  constexpr double kMostGainByThirdAxis = 0.1;
  const std::size_t before = tree.nodes.size();
  const bool may_win = cutoff_below(tree.least_cost_without_stages(), kMostGainByThirdAxis) <=
                       cost_of(tree.nodes[tree.best()].best);
  std::vector<std::vector<std::size_t>> lists{
      promising_nodes(tree, [&](const PlannerNode& node) { return tree.is_eligible(node); })};
  if (may_win && !tree.needs_stages) {
    lists.push_back(
        promising_nodes(tree, [](const PlannerNode& node) { return node.stages == 1; }));
  }
  for (const std::vector<std::size_t>& list : lists) {
    for (const std::size_t index : list) {
      if (std::exchange(tree.nodes[index].has_neighbours, true)) continue;
      const Configuration centre = tree.nodes[index];
      const Configuration best = tree.nodes[list.front()];
      add_neighbours_of(
          centre, centre.micro_batches != best.micro_batches || centre.stages != best.stages, tree);
    }
  }
  return tree.nodes.size() > before;
}

void ConfigurationSpace::add_neighbours_of(const Configuration& centre, bool is_runner_up,
                                           Configurations& tree) const {
  constexpr std::size_t kRunnerUpNeighbours = 3;
  const auto [mesh, micro_batches, stages] = centre;
  std::vector<Mesh> near = catalogues_.at(stages).near(mesh);
  if (is_runner_up && near.size() > kRunnerUpNeighbours) near.resize(kRunnerUpNeighbours);
  // A finer mesh can keep the weights' repeated traffic within a node, and so afford more
  // micro-batches.
  const bool tries_more =
      input_.chooses_micro_batches && stages == 1 && !is_runner_up && micro_batches < batch_size_;
  for (const Mesh& other : near) {
    add_node({{other, micro_batches, stages}}, tree);
    if (tries_more)
      add_node(
          {{other, micro_batches * prime_factors_of(batch_size_ / micro_batches).front(), stages}},
          tree);
  }
  if (mesh.axis_count() < MeshCatalogue::kMostAxes || !input_.chooses_micro_batches) return;
  for (const std::int64_t prime : prime_factors_of(batch_size_)) {
    if (micro_batches % prime == 0) add_node({{mesh, micro_batches / prime, stages}}, tree);
    if (batch_size_ / micro_batches % prime == 0)
      add_node({{mesh, micro_batches * prime, stages}}, tree);
  }
}

}  // namespace shardwright
