#include "planner/branching.h"

#include "planner/solutions.h"

namespace shardwright {
namespace {

using TaskKind = PlannerTask::Kind;

// A larger batch of tasks keeps more ranks busy. A smaller one wastes less on nodes that a better
// plan would have ruled out.
constexpr std::size_t kMostBoundsAtOnce = 24;
constexpr std::size_t kMostHopefulAtOnce = 2;
constexpr std::size_t kMostDivesAtOnce = 2;
constexpr std::size_t kMostSearchesAtOnce = 4;
constexpr double kNearlyAsLow = 1.01;  // A ratio of bounds.
constexpr std::int64_t kBriefRounds = 2;
// Every open node gets this many rounds before the best gets all that remain.
constexpr std::int64_t kRoundsInTurn = 32;

// At most `most` of the nodes that have no task and are `wanted`, those of least `rank_of` first.
std::vector<PlannerNode*> first_nodes(Configurations& tree, std::size_t most, const auto& is_wanted,
                                      const auto& rank_of) {
  std::vector<PlannerNode*> found;
  for (PlannerNode& node : tree.nodes) {
    if (!node.task.is_pending() && node.refusal.empty() && is_wanted(node)) found.push_back(&node);
  }
  std::ranges::stable_sort(found, {}, [&](const PlannerNode* node) { return rank_of(*node); });
  if (found.size() > most)
    found.erase(found.begin() + static_cast<std::ptrdiff_t>(most), found.end());
  return found;
}

// The work, with the bubble of a schedule of two chunks.
double likely_cost_of(const PlannerNode& node) {
  const double bubble = (node.stages - 1) / (2 * static_cast<double>(node.micro_batches));
  return static_cast<double>(std::max(node.work_bound, node.inherited_bound)) * (1 + bubble);
}

// A node that is ruled out may still have to branch, for its multiples may not be.
bool needs_bound(const PlannerNode& node, Cost cutoff) {
  const bool must_branch =
      node.covers_multiples && !node.has_branched && node.inherited_bound < cutoff;
  return must_branch || (node.bounded_to < cutoff && Configurations::is_open(node, cutoff));
}

bool is_far_below(double cost, Cost cutoff) {
  constexpr double kRatio = 1.12;
  return kRatio * cost < static_cast<double>(cutoff);
}

bool needs_glance(const PlannerNode& node, Cost cutoff) {
  return node.stages > 1 && node.bounded_to == 0 && !node.has_branched &&
         is_far_below(static_cast<double>(node.inherited_bound), cutoff);
}

// True for a pipeline that may well beat the best plan by far.
bool is_hopeful(const PlannerNode& node, Cost cutoff) {
  return node.stages > 1 && node.micro_batches >= node.stages &&
         is_far_below(likely_cost_of(node), cutoff);
}

}  // namespace

Branching::Branching(const PlannerInput& input, const ConfigurationSpace& space,
                     std::optional<std::int64_t> most_rounds)
    : input_(input), space_(space), most_rounds_(most_rounds.value_or(kForbidden)) {}

// A dive's plan rules out other nodes, so dives do not wait for the bounds.
void Branching::assign_dives(Configurations& tree) const {
  const double least_gain = std::max(tree.gap() / 4, 0.0005);
  const auto cutoff_of = tree.cutoffs();
  const Cost best_cost = cost_of(tree.nodes[tree.best()].best);
  const Cost unstaged_cost = tree.least_cost_without_stages();
  const auto cost_to_beat = [&](const PlannerNode& node) {
    return node.stages == 1 && node.is_usual ? unstaged_cost : best_cost;
  };
  const auto is_promising = [&](const PlannerNode& node) {
    return !node.prospects.empty() && Configurations::is_open(node, cutoff_of(node)) &&
           node.prospects.front().estimate < cutoff_below(cost_to_beat(node), least_gain);
  };
  const auto estimate_of = [](const PlannerNode& node) { return node.prospects.front().estimate; };
  for (PlannerNode* node : first_nodes(tree, kMostDivesAtOnce, is_promising, estimate_of)) {
    node->task = {TaskKind::dive, cost_to_beat(*node), std::min(kBriefRounds, most_rounds_)};
  }
}

// The likeliest nodes go first, since their plans spare most of the work on the others. While such
// a plan is still to come, a node with stages gets only a glance, to find its place in that order.
void Branching::assign_bounds(Configurations& tree) const {
  const auto cutoff_of = tree.cutoffs();
  const auto gets_glance = [&](const PlannerNode& node) {
    return input_.chooses_micro_batches && needs_glance(node, cutoff_of(node));
  };
  const auto goes_ahead = [&](const PlannerNode& node) {
    return needs_bound(node, cutoff_of(node)) && !gets_glance(node) &&
           is_hopeful(node, cutoff_of(node));
  };
  const std::vector<PlannerNode*> hopeful =
      first_nodes(tree, kMostHopefulAtOnce, goes_ahead, likely_cost_of);
  for (PlannerNode* node : hopeful) node->task = {TaskKind::bound, cutoff_of(*node)};

  const auto is_due = [&](const PlannerNode& node) {
    return needs_bound(node, cutoff_of(node)) &&
           (hopeful.empty() || node.stages == 1 || gets_glance(node));
  };
  const auto rank_of = [&](const PlannerNode& node) {
    return std::tuple(
        node.stages > 1, node.mesh.axis_count() > 2,
        gets_glance(node) ? static_cast<double>(node.inherited_bound) : likely_cost_of(node));
  };
  for (PlannerNode* node : first_nodes(tree, kMostBoundsAtOnce, is_due, rank_of)) {
    node->task = {gets_glance(*node) ? TaskKind::glance : TaskKind::bound,
                  input_.has_choice() ? cutoff_of(*node) : kForbidden};
  }
}

void Branching::assign_baselines(Configurations& tree) const {
  constexpr double kFarSlower = 2;
  const auto unstaged_cost = static_cast<double>(tree.least_cost_without_stages());
  const auto staged_cost = [](const PlannerNode& node) {
    return node.stages > 1 ? cost_of(node.best) : kForbidden;
  };
  const PlannerNode* best_staged = &*std::ranges::min_element(tree.nodes, {}, staged_cost);
  const auto needs_baselines = [&](const PlannerNode& node) {
    if (node.has_baselines || node.bounded_to == 0) return false;
    if (node.stages > 1) return &node == best_staged && has_plan(node.best.status);
    const bool is_far_slower = static_cast<double>(node.work_bound) > kFarSlower * unstaged_cost;
    return node.is_usual && (node.micro_batches == 1 || !is_far_slower);
  };
  const auto bound_of_node = [](const PlannerNode& node) { return node.lower_bound(); };
  for (PlannerNode* node : first_nodes(tree, kMostBoundsAtOnce, needs_baselines, bound_of_node)) {
    node->task = {TaskKind::baselines};
  }
}

// Best first. A node without stages gets a brief search here, and may be searched in depth later.
void Branching::assign_searches(Configurations& tree) const {
  const auto cutoff_of = tree.cutoffs();
  const auto needs_search = [&](const PlannerNode& node) {
    const bool is_done = node.stages == 1 ? node.rounds_searched > 0
                                          : node.prices.empty() || tree.is_exhausted(node);
    return !is_done && tree.is_eligible(node) && Configurations::is_open(node, cutoff_of(node));
  };
  const auto bound_of_node = [](const PlannerNode& node) {
    return static_cast<double>(node.lower_bound());
  };
  const std::vector<PlannerNode*> open =
      first_nodes(tree, kMostSearchesAtOnce, needs_search, bound_of_node);
  for (PlannerNode* node : open) {
    if (bound_of_node(*node) > kNearlyAsLow * bound_of_node(*open.front())) return;
    node->task = {TaskKind::search, cutoff_of(*node), std::min(kBriefRounds, most_rounds_)};
  }
}

void Branching::assign_tasks(Configurations& tree) const {
  if (!input_.is_explored()) return;
  do {
    space_.add_multiples(tree);
    assign_dives(tree);
    assign_bounds(tree);
    if (!tree.has_pending_tasks()) assign_baselines(tree);
  } while (!tree.has_pending_tasks() && space_.add_more_meshes(tree));
  if (!tree.has_pending_tasks() && input_.has_choice()) assign_searches(tree);
  const Cost best_cost = cost_of(tree.nodes[tree.best()].best);
  for (PlannerNode& node : tree.nodes) node.task.plan_to_beat = best_cost;
}

std::optional<std::size_t> Branching::next_to_search(const Configurations& tree,
                                                     std::optional<std::size_t> current) const {
  const auto cutoff_of = tree.cutoffs();
  const auto rank_of = [&](std::size_t index) {
    const PlannerNode& node = tree.nodes[index];
    const bool has_had_turn = node.rounds_searched >= kRoundsInTurn;
    return std::tuple(has_had_turn, has_had_turn || index != current, cost_of(node.best),
                      node.lower_bound());
  };
  std::optional<std::size_t> next;
  for (std::size_t index = 0; index < tree.nodes.size(); ++index) {
    const PlannerNode& node = tree.nodes[index];
    if (node.stages > 1 || !tree.is_eligible(node) ||
        !Configurations::is_open(node, cutoff_of(node)) || node.rounds_searched >= most_rounds_ ||
        tree.is_exhausted(node) || node.lacks_ram) {
      continue;
    }
    if (!next || rank_of(index) < rank_of(*next)) next = index;
  }
  return next;
}

}  // namespace shardwright
