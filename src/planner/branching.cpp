#include "planner/branching.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "plan/text/text.h"
#include "planner/model_bounds.h"
#include "planner/solutions.h"

namespace shardwright {
namespace {

// A larger batch of tasks keeps more ranks busy. A smaller one wastes less on nodes that a better
// plan would have ruled out.
constexpr std::size_t kMostBoundsAtOnce = 32;
constexpr std::size_t kMostSearchesAtOnce = 4;
constexpr std::int64_t kMostRelaxations = 6;  // For one node.
constexpr double kNearlyAsLow = 1.01;         // A ratio of bounds.
constexpr std::int64_t kBriefRounds = 2;
// Every open node gets this many rounds before the best gets all that remain.
constexpr std::int64_t kRoundsInTurn = 32;

// A refused node branches too: a pin may suit more micro-batches though it does not suit fewer.
bool is_ready_to_branch(const PlannerNode& node) {
  return node.relaxations_solved > 0 || !node.dual.samples.empty() || !node.refusal.empty();
}

// The nodes that might beat the best plan and have not been searched, by rising bound.
std::vector<PlannerNode*> unsearched_nodes(Configurations& tree) {
  const Cost cutoff = tree.cutoff();
  std::vector<PlannerNode*> open;
  for (PlannerNode& node : tree.nodes) {
    if (Configurations::is_open(node, cutoff) && node.rounds_searched == 0) open.push_back(&node);
  }
  std::ranges::stable_sort(open, {}, &PlannerNode::lower_bound);
  return open;
}

// The nodes whose neighbours are worth a look: the best, and for each of the few most promising
// numbers of micro-batches its best mesh of two axes.
std::vector<std::size_t> promising_nodes(const Configurations& tree) {
  constexpr double kPromising = 1.03;
  constexpr std::size_t kMostCounts = 2;
  const auto promise_of = [&](std::size_t index) {
    const PlannerNode& node = tree.nodes[index];
    return std::tuple(node.rounds_searched > 0 ? cost_of(node.best) : kForbidden,
                      node.lower_bound(), node.least_peak);
  };
  std::vector<std::size_t> order;
  for (std::size_t index = 0; index < tree.nodes.size(); ++index) {
    const PlannerNode& node = tree.nodes[index];
    if (node.mesh.axis_count() == 2 && node.is_bounded() && node.refusal.empty())
      order.push_back(index);
  }
  std::ranges::stable_sort(order, {}, promise_of);
  const auto best_cost = static_cast<double>(cost_of(tree.nodes[tree.best()].best));
  std::vector<std::size_t> found{tree.best()};
  std::vector<std::int64_t> counts;
  for (const std::size_t index : order) {
    const PlannerNode& node = tree.nodes[index];
    if (counts.size() == kMostCounts || std::ranges::count(counts, node.micro_batches) > 0)
      continue;
    if (!counts.empty() && static_cast<double>(node.lower_bound()) > kPromising * best_cost)
      continue;
    counts.push_back(node.micro_batches);
    found.push_back(index);
  }
  return found;
}

}  // namespace

Branching::Branching(const PlannerInput& input, ModelCache& models,
                     std::optional<std::int64_t> most_rounds)
    : input_(input), most_rounds_(most_rounds.value_or(kForbidden)) {
  const Deployment& fixed = input.deployment;
  std::shared_ptr<const PricedModel> priced;
  if (input.chooses_mesh) {
    // Nothing that is read here depends on the mesh, but a pin might name an axis that it lacks.
    Deployment plain = fixed;
    plain.pins.clear();
    priced = input.price(plain);
  } else {
    priced = models.get(fixed.mesh, fixed.micro_batches);
  }
  if (!input.is_explored()) return;
  const TimeModel& model = *priced->timed();
  if (input.chooses_mesh) meshes_.emplace(fixed.mesh.device_count(), model, fixed.pins);
  if (input.chooses_micro_batches) batch_size_ = model.analysis().batching.batch_size();
  inherits_bounds_ = more_micro_batches_never_help(model, fixed);
  least_state_bytes_ = state_bytes(model) / fixed.mesh.device_count();
  edge_kind_count_ = model.step().edge_kinds.size();
}

std::vector<Mesh> Branching::first_meshes() const {
  return meshes_ ? meshes_->usual() : std::vector{input_.deployment.mesh};
}

std::vector<std::int64_t> Branching::micro_batch_counts() const {
  return input_.chooses_micro_batches ? divisors_of(batch_size_)
                                      : std::vector{input_.deployment.micro_batches};
}

std::string Branching::coverage(const Configurations& tree) const {
  if (!meshes_) return "";
  return is_state_too_large() ? "every mesh"
                              : tree.coverage(*meshes_, input_.chooses_micro_batches);
}

PlannerNode Branching::root_on(const Mesh& mesh, bool is_usual) const {
  return {mesh, input_.deployment.micro_batches, is_usual, input_.chooses_micro_batches};
}

bool Branching::add_meshes(const std::vector<Mesh>& meshes, bool are_usual,
                           Configurations& tree) const {
  const std::size_t count = tree.nodes.size();
  for (const Mesh& mesh : meshes) tree.find_or_add(root_on(mesh, are_usual));
  return tree.nodes.size() > count;
}

void Branching::start(Configurations& tree) const {
  tree.inherits_bounds = inherits_bounds_;
  add_meshes(first_meshes(), true, tree);
  if (!is_state_too_large()) return;
  // Nothing fits, so all that is left to find out is by how much. One example at a time needs
  // least.
  for (const Mesh& mesh : first_meshes()) add(mesh, micro_batch_counts().back(), tree);
  for (PlannerNode& node : tree.nodes) {
    node.covers_multiples = false;
    node.best = proved_infeasible(fmt::format(
        "even spread over all devices, the weights with any gradients and optimizer state take {} "
        "on each, which is over the memory limit",
        bytes_text(static_cast<double>(least_state_bytes_))));
    const bool is_extreme = node.micro_batches == micro_batch_counts().front() ||
                            node.micro_batches == micro_batch_counts().back();
    node.task = {.solves_relaxation = is_extreme && node.dual.samples.empty(),
                 .prices_baselines = is_extreme && !is_very_large(*input_.graph)};
  }
}

std::size_t Branching::add(const Mesh& mesh, std::int64_t micro_batches,
                           Configurations& tree) const {
  PlannerNode node = root_on(mesh, true);
  node.micro_batches = micro_batches;
  return tree.find_or_add(node);
}

void Branching::add_multiples(Configurations& tree) const {
  for (std::size_t index = 0; index < tree.nodes.size(); ++index) {
    PlannerNode& parent = tree.nodes[index];
    if (!parent.covers_multiples || parent.has_branched || !is_ready_to_branch(parent)) continue;
    parent.has_branched = true;
    const Cost bound = tree.bound_of_multiples(parent);
    const PlannerNode blank{parent.mesh, parent.micro_batches, parent.is_usual, true};
    for (const std::int64_t prime : prime_factors_of(batch_size_ / blank.micro_batches)) {
      PlannerNode multiple = blank;
      multiple.micro_batches *= prime;
      PlannerNode& child = tree.nodes[tree.find_or_add(multiple)];
      child.inherited_bound = std::max(child.inherited_bound, bound);
    }
  }
}

bool Branching::add_more_meshes(Configurations& tree) const {
  // The kinds of edges measure the work on a mesh. A transformer has about sixty.
  constexpr std::size_t kMostEdgeKindsInAll = 400;
  if (!meshes_ || is_very_large(*input_.graph) || is_state_too_large()) return false;
  if (add_meshes(meshes_->with_axes(2), false, tree)) return true;
  const std::vector<Mesh> finest = meshes_->with_axes(3);
  const bool affords_all =
      is_small(*input_.graph) && finest.size() * edge_kind_count_ <= kMostEdgeKindsInAll;
  return affords_all ? add_meshes(finest, false, tree) : add_neighbours(tree);
}

bool Branching::add_neighbours(Configurations& tree) const {
  constexpr std::size_t kRunnerUpNeighbours = 3;
  const std::size_t count = tree.nodes.size();
  const std::int64_t best_count = tree.nodes[tree.best()].micro_batches;
  for (const std::size_t index : promising_nodes(tree)) {
    if (std::exchange(tree.nodes[index].has_neighbours, true)) continue;
    const Mesh mesh = tree.nodes[index].mesh;
    const std::int64_t micro_batches = tree.nodes[index].micro_batches;
    std::vector<Mesh> near = meshes_->near(mesh);
    if (micro_batches != best_count && near.size() > kRunnerUpNeighbours)
      near.resize(kRunnerUpNeighbours);
    for (const Mesh& other : near) tree.find_or_add({other, micro_batches});
    if (mesh.axis_count() < MeshCatalogue::kMostAxes || !input_.chooses_micro_batches) continue;
    for (const std::int64_t prime : prime_factors_of(batch_size_)) {
      if (micro_batches % prime == 0) tree.find_or_add({mesh, micro_batches / prime});
      if (batch_size_ / micro_batches % prime == 0) tree.find_or_add({mesh, micro_batches * prime});
    }
  }
  return tree.nodes.size() > count;
}

std::optional<double> Branching::next_price_for(const PlannerNode& node, double hint,
                                                Cost cutoff) const {
  // Without a choice the search comes next in any case, and it finds better prices.
  if (node.relaxations_solved >= (input_.has_choice() ? kMostRelaxations : 1)) return std::nullopt;
  const bool bounds_multiples =
      inherits_bounds_ && node.covers_multiples && node.micro_batches < batch_size_;
  if (!node.dual.unlimited_bound() && (bounds_multiples || !input_.has_choice())) return 0;
  if (!input_.has_choice()) return std::nullopt;
  return node.dual.next_price_under(input_.deployment.memory_limit, hint, cutoff);
}

PlannerTask Branching::bounding_task_for(const PlannerNode& node,
                                         const Configurations& tree) const {
  const double hint = tree.nodes[tree.best()].dual.best_price_under(input_.deployment.memory_limit);
  const std::optional<double> price = next_price_for(node, hint, tree.cutoff());
  return {.solves_relaxation = price.has_value(),
          .cost_per_byte = price.value_or(0),
          .prices_baselines = node.is_usual && !node.has_baselines && !is_very_large(*input_.graph),
          .cutoff = input_.has_choice() ? tree.cutoff() : kForbidden};
}

void Branching::assign_bounds(Configurations& tree) const {
  const Cost cutoff = tree.cutoff();
  const std::vector<PlannerNode*> open = unsearched_nodes(tree);
  const double low_bound =
      open.empty() ? 0 : kNearlyAsLow * static_cast<double>(open[0]->lower_bound());
  std::size_t count = 0;
  for (PlannerNode& node : tree.nodes) {
    // Work on three axes is dear, so it waits for the nodes that are likelier to give a better
    // plan.
    const bool waits =
        node.mesh.axis_count() > 2 && static_cast<double>(node.lower_bound()) > low_bound;
    // A node that is ruled out may still have to branch, for its multiples may not be.
    const bool must_branch =
        node.covers_multiples && !node.has_branched && node.inherited_bound < cutoff;
    if (!node.refusal.empty() ||
        !(must_branch || (!waits && Configurations::is_open(node, cutoff))))
      continue;
    node.task = bounding_task_for(node, tree);
    if (node.task.is_pending() && ++count == kMostBoundsAtOnce) return;
  }
}

PlannerTask Branching::brief_search_in(const Configurations& tree) const {
  return {.search_rounds = std::min(kBriefRounds, most_rounds_), .cutoff = tree.cutoff()};
}

// Best first: a search is due once the lowest bound cannot be raised by cheaper means.
void Branching::assign_brief_searches(Configurations& tree) const {
  const std::vector<PlannerNode*> open = unsearched_nodes(tree);
  for (std::size_t i = 0; i < std::min(open.size(), kMostSearchesAtOnce); ++i) {
    const auto bound = static_cast<double>(open[i]->lower_bound());
    if (bound > kNearlyAsLow * static_cast<double>(open[0]->lower_bound())) return;
    if (bounding_task_for(*open[i], tree).is_pending()) return;
    open[i]->task = brief_search_in(tree);
  }
}

// Bounding may take long. A search beside it gives an early plan, which rules out more.
void Branching::assign_dive(Configurations& tree) const {
  constexpr double kMuchLower = 0.95;
  const auto cutoff = static_cast<double>(tree.cutoff());
  for (PlannerNode* node : unsearched_nodes(tree)) {
    if (static_cast<double>(node->lower_bound()) > kMuchLower * cutoff) return;
    if (bounding_task_for(*node, tree).is_pending()) continue;
    node->task = brief_search_in(tree);
    return;
  }
}

void Branching::assign_tasks(Configurations& tree) const {
  if (!input_.is_explored()) return;
  do {
    add_multiples(tree);
    if (input_.has_choice()) assign_brief_searches(tree);
    if (tree.has_pending_tasks()) return;
    assign_bounds(tree);
    if (input_.has_choice()) assign_dive(tree);
  } while (!tree.has_pending_tasks() && add_more_meshes(tree));
}

std::optional<std::size_t> Branching::next_to_search(const Configurations& tree,
                                                     std::optional<std::size_t> current) const {
  const Cost cutoff = tree.cutoff();
  const auto rank_of = [&](std::size_t index) {
    const PlannerNode& node = tree.nodes[index];
    const bool has_had_turn = node.rounds_searched >= kRoundsInTurn;
    return std::tuple(has_had_turn, has_had_turn || index != current, cost_of(node.best),
                      node.lower_bound());
  };
  std::optional<std::size_t> next;
  for (std::size_t index = 0; index < tree.nodes.size(); ++index) {
    const PlannerNode& node = tree.nodes[index];
    if (!Configurations::is_open(node, cutoff) || node.rounds_searched >= most_rounds_ ||
        tree.is_exhausted(node)) {
      continue;
    }
    if (!next || rank_of(index) < rank_of(*next)) next = index;
  }
  return next;
}

}  // namespace shardwright
