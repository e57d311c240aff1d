#include "search/presolve/presolve.h"

#include <numeric>
#include <utility>

#include "search/presolve/contraction.h"
#include "search/presolve/shapes.h"

namespace shardwright {
namespace {

// A substitution that restricts the first nodes to `domains`. Any further nodes keep all
// strategies.
Substitution restriction(const Problem& problem, std::span<const std::vector<Strategy>> domains) {
  Substitution result;
  std::vector<std::int64_t> map;
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    if (node < domains.size()) {
      map.assign(domains[node].begin(), domains[node].end());
    } else {
      map.resize(problem.strategy_count(node));
      std::iota(map.begin(), map.end(), 0);
    }
    result.leader.push_back(result.leader_count++);
    result.map.push_back(result.maps.intern(map));
  }
  return result;
}

bool keeps_everything(const Problem& problem, std::span<const std::vector<Strategy>> domains) {
  for (NodeId node = 0; node < domains.size(); ++node) {
    if (domains[node].size() < problem.strategy_count(node)) return false;
  }
  return true;
}

std::size_t strategy_total(const Problem& problem) {
  std::size_t total = 0;
  for (NodeId node = 0; node < problem.node_count(); ++node) total += problem.strategy_count(node);
  return total;
}

std::int64_t strategy_total(const Domains& domains) {
  std::int64_t total = 0;
  for (const std::vector<Strategy>& domain : domains) total += std::ssize(domain);
  return total;
}

// Counts the nodes without edges that `domains` cuts down to one strategy. In MindSpore's terms,
// each is a one-node elimination.
std::int64_t count_one_node_eliminations(const Problem& problem,
                                         std::span<const std::vector<Strategy>> domains) {
  std::vector<bool> has_edge(problem.node_count());
  for (const Edge& edge : problem.edges) has_edge[edge.first] = has_edge[edge.second] = true;
  std::int64_t count = 0;
  for (NodeId node = 0; node < domains.size(); ++node) {
    if (!has_edge[node] && domains[node].size() == 1 && problem.strategy_count(node) > 1) ++count;
  }
  return count;
}

}  // namespace

PresolveResult presolve(Problem& problem, NodeId interior_count, std::vector<Substitution>& history,
                        bool drop_dominated, const Deadline& deadline) {
  const NodeId boundary_count = problem.node_count() - interior_count;
  PresolveCounts counts;
  const auto apply = [&](Substitution substitution) {
    Substituted substituted = substitute(problem, substitution);
    problem = std::move(substituted.problem);
    counts.eliminations.edge += substituted.edges_merged;
    interior_count = problem.node_count() - boundary_count;
    history.push_back(std::move(substitution));
  };

  // Each pass enables further reductions, but presolve stops once a pass removes at most 2% of the
  // strategies.
  constexpr double kWorthwhileShrinkage = 0.98;
  bool is_first_pass = true;
  while (!deadline.has_passed(Communicator())) {
    const auto size_before = static_cast<double>(strategy_total(problem));
    auto [contraction, followers] = contract_followers(problem, interior_count);
    counts.eliminations += count_shapes(problem, followers);
    // The first contraction is applied even if it removes no node, since substituting also merges
    // and folds edges.
    if (std::exchange(is_first_pass, false) || contraction.leader_count < problem.node_count()) {
      apply(std::move(contraction));
    }
    Domains domains = supported_strategies(problem);
    if (std::ranges::any_of(domains, [](const auto& domain) { return domain.empty(); })) {
      return {.allows_nothing = true, .counts = counts};
    }
    const std::int64_t supported_count = strategy_total(domains);
    if (drop_dominated) remove_dominated_strategies(problem, interior_count, domains);
    counts.strategies_dominated += supported_count - strategy_total(domains);
    const auto kept = std::span(domains).first(interior_count);
    counts.eliminations.one_node += count_one_node_eliminations(problem, kept);
    if (!keeps_everything(problem, kept)) apply(restriction(problem, kept));
    if (static_cast<double>(strategy_total(problem)) >= kWorthwhileShrinkage * size_before) break;
  }
  return {.counts = counts};
}

Problem restrict_to(const Problem& problem, const Domains& domains) {
  return substitute(problem, restriction(problem, domains)).problem;
}

void normalise_edges(Problem& problem) { problem = restrict_to(problem, all_strategies(problem)); }

}  // namespace shardwright
