#include "search/presolve/contraction.h"

#include <boost/unordered/unordered_flat_map.hpp>
#include <numeric>
#include <optional>

#include "base/disjoint_sets.h"
#include "problem/groups.h"

namespace shardwright {
namespace {

// For each of the leader's strategies, the only strategy that the edge allows at its other end.
// Nothing if the edge allows two for any of them.
std::optional<std::vector<std::int64_t>> forced_strategies(const Problem& problem, const Edge& edge,
                                                           NodeId leader) {
  const Table table = problem.tables[edge.costs];
  const Strategy columns = problem.strategy_count(edge.second);
  std::vector<std::int64_t> forced(problem.strategy_count(leader), -1);
  for (std::size_t entry = 0; entry < table.size(); ++entry) {
    if (table[entry] == kForbidden) continue;
    const std::size_t row = entry / columns;
    const std::size_t column = entry % columns;
    std::int64_t& strategy = forced[leader == edge.first ? row : column];
    if (strategy >= 0) return std::nullopt;
    strategy = static_cast<std::int64_t>(leader == edge.first ? column : row);
  }
  // If the edge allows nothing for a leader's strategy, any entry will do: the edge's cost, which
  // the leader inherits, forbids that strategy.
  std::ranges::replace(forced, -1, 0);
  return forced;
}

// The leaf's cheapest strategy for each of its only neighbour's.
std::vector<std::int64_t> best_replies(const Problem& problem, const Edge& edge, NodeId leaf) {
  const Table table = problem.tables[edge.costs];
  const Table own = problem.costs_of(leaf);
  const bool is_second = leaf == edge.second;
  std::vector<std::int64_t> replies(table.size() / own.size());
  for (std::size_t i = 0; i < replies.size(); ++i) {
    Cost least = kForbidden;
    for (std::size_t j = 0; j < own.size(); ++j) {
      const Cost cost =
          add_costs(own[j], table[is_second ? i * own.size() + j : j * replies.size() + i]);
      if (cost < least) replies[i] = static_cast<std::int64_t>(j);
      least = std::min(least, cost);
    }
  }
  return replies;
}

// Marks the nodes that have exactly one edge, and whose strategy has no effect on memory.
std::vector<bool> find_free_leaves(const Problem& problem) {
  std::vector<std::size_t> degrees(problem.node_count());
  for (const Edge& edge : problem.edges) {
    ++degrees[edge.first];
    ++degrees[edge.second];
  }
  std::vector<bool> is_leaf(degrees.size());
  for (NodeId node = 0; node < degrees.size(); ++node) is_leaf[node] = degrees[node] == 1;
  for (const MemoryTerm& term : problem.node_memory) is_leaf[term.owner] = false;
  for (const MemoryTerm& term : problem.edge_memory) {
    is_leaf[problem.edges[term.owner].first] = false;
    is_leaf[problem.edges[term.owner].second] = false;
  }
  return is_leaf;
}

// Trees of nodes, in which each node follows its parent.
class Forest {
 public:
  Forest(const Problem& problem, Substitution& result)
      : problem_(problem),
        result_(result),
        trees_(problem.node_count()),
        parents_(problem.node_count()),
        maps_(problem.node_count()) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  void follow(NodeId follower, NodeId leader, TableId map) {
    if (parents_[follower] != follower || !trees_.unite(follower, leader)) return;
    parents_[follower] = leader;
    maps_[follower] = map;
  }

  void follow_if_forced(const Edge& edge, NodeId follower, NodeId leader) {
    const std::uint64_t shape = 2 * problem_.strategy_count(leader) + (leader == edge.first);
    const auto [entry, is_new] = forced_.try_emplace({edge.costs, shape});
    if (is_new) {
      const auto forced = forced_strategies(problem_, edge, leader);
      if (forced) entry->second = result_.maps.intern(*forced);
    }
    if (entry->second) follow(follower, leader, *entry->second);
  }

  std::vector<NodeId> undecided_followers() const {
    std::vector<NodeId> followers;
    for (NodeId node = 0; node < problem_.node_count(); ++node) {
      if (parents_[node] != node && problem_.strategy_count(node) > 1) followers.push_back(node);
    }
    return followers;
  }

  // Numbers the roots, and composes the maps from each root down.
  void flatten() {
    const NodeId count = problem_.node_count();
    const Groups<NodeId> children(count, [&](const auto& add) {
      for (NodeId node = 0; node < count; ++node) {
        if (parents_[node] != node) add(parents_[node], node);
      }
    });
    result_.leader.resize(count);
    result_.map.resize(count);
    std::vector<NodeId> queue;
    std::vector<std::int64_t> map;
    for (NodeId node = 0; node < count; ++node) {
      if (parents_[node] != node) continue;
      map.resize(problem_.strategy_count(node));
      std::iota(map.begin(), map.end(), 0);
      result_.leader[node] = result_.leader_count++;
      result_.map[node] = result_.maps.intern(map);
      queue.push_back(node);
    }
    for (std::size_t next = 0; next < queue.size(); ++next) {
      const NodeId parent = queue[next];
      for (const NodeId child : children[parent]) {
        map.clear();
        for (const auto strategy : result_.maps[result_.map[parent]]) {
          map.push_back(result_.maps[maps_[child]][strategy]);
        }
        result_.leader[child] = result_.leader[parent];
        result_.map[child] = result_.maps.intern(map);
        queue.push_back(child);
      }
    }
  }

 private:
  const Problem& problem_;
  Substitution& result_;
  DisjointSets trees_;
  std::vector<NodeId> parents_;
  std::vector<TableId> maps_;  // Each node's strategy, for each of its parent's.
  boost::unordered_flat_map<std::pair<TableId, std::uint64_t>, std::optional<TableId>> forced_;
};

}  // namespace

Contraction contract_followers(const Problem& problem, NodeId interior_count) {
  Substitution result;
  Forest forest(problem, result);

  const TableId only_strategy = result.maps.intern(std::vector<std::int64_t>{0});
  std::optional<NodeId> first_decided;
  for (NodeId node = 0; node < interior_count; ++node) {
    if (problem.strategy_count(node) > 1) continue;
    if (!first_decided) first_decided = node;
    forest.follow(node, *first_decided, only_strategy);
  }
  const std::vector<bool> is_free_leaf = find_free_leaves(problem);
  for (const Edge& edge : problem.edges) {
    if (std::max(edge.first, edge.second) >= interior_count) continue;
    // An edge to a node with one strategy is folded into a node cost later. Contracting it would
    // give the merged node of single strategies a wider table.
    if (problem.strategy_count(edge.first) == 1 || problem.strategy_count(edge.second) == 1) {
      continue;
    }
    for (const auto& [follower, leader] :
         {std::pair(edge.second, edge.first), std::pair(edge.first, edge.second)}) {
      if (is_free_leaf[follower]) {
        forest.follow(follower, leader, result.maps.intern(best_replies(problem, edge, follower)));
      } else {
        forest.follow_if_forced(edge, follower, leader);
      }
    }
  }
  forest.flatten();
  return {std::move(result), forest.undecided_followers()};
}

}  // namespace shardwright
