#include "search/presolve/domains.h"

#include <array>
#include <boost/container_hash/hash.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <numeric>
#include <unordered_map>

#include "problem/groups.h"

namespace shardwright {
namespace {

// An edge's table as one of its ends sees it: that end's strategies are the rows.
struct Side {
  Side(const Problem& problem, const Edge& edge, NodeId node, TableId table)
      : values(problem.tables[table]),
        other(edge.first == node ? edge.second : edge.first),
        column_count(problem.strategy_count(other)),
        row_stride(edge.first == node ? column_count : 1),
        column_stride(edge.first == node ? 1 : problem.strategy_count(node)) {}

  Cost at(Strategy row, Strategy column) const {
    return values[std::size_t{row} * row_stride + std::size_t{column} * column_stride];
  }

  Table values;
  NodeId other;
  Strategy column_count;
  Strategy row_stride;
  Strategy column_stride;
};

// The most that using row `taken` in place of row `left` can add, over the columns that `left`
// allows. It is kForbidden if `taken` forbids one of those.
Cost regret(const Side& side, Strategy taken, Strategy left) {
  Cost most = -kLargestCost;
  for (Strategy column = 0; column < side.column_count; ++column) {
    if (side.at(left, column) == kForbidden) continue;
    if (side.at(taken, column) == kForbidden) return kForbidden;
    most = std::max(most, side.at(taken, column) - side.at(left, column));
  }
  return most;
}

std::vector<Strategy> cheapest_columns(const Side& side, Strategy row_count) {
  std::vector<Strategy> columns(row_count);
  for (Strategy row = 0; row < row_count; ++row) {
    Cost least = kForbidden;
    for (Strategy column = 0; column < side.column_count; ++column) {
      columns[row] = side.at(row, column) < least ? column : columns[row];
      least = std::min(least, side.at(row, column));
    }
  }
  return columns;
}

class DominanceTest {
 public:
  explicit DominanceTest(const Problem& problem)
      : problem_(problem),
        edges_(edges_by_node(problem)),
        node_memory_(group_by_owner(problem.node_memory, problem.node_count())),
        edge_memory_(group_by_owner(problem.edge_memory, problem.edges.size())) {}

  void look_at(NodeId node) {
    node_ = node;
    costs_.clear();
    memory_.clear();
    for (const EdgeId id : edges_[node]) {
      const Edge& edge = problem_.edges[id];
      const Side side(problem_, edge, node, edge.costs);
      const Strategy rows = problem_.strategy_count(node);
      std::vector<Strategy>& columns = cheapest_[{edge.costs, rows, edge.first == node ? 1U : 0U}];
      if (columns.empty()) columns = cheapest_columns(side, rows);
      costs_.push_back({side, columns});
      for (const MemoryTerm& term : edge_memory_[id])
        memory_.emplace_back(problem_, edge, node, term.bytes);
    }
  }

  // The ids of all tables on which is_dominated() depends. Nodes with equal signatures and domains
  // lose the same strategies.
  std::vector<std::uint32_t> signature_of(NodeId node) const {
    const auto count = [](const auto& list) { return static_cast<std::uint32_t>(list.size()); };
    std::vector<std::uint32_t> ids{problem_.node_costs[node], count(node_memory_[node]),
                                   count(edges_[node])};
    for (const MemoryTerm& term : node_memory_[node]) ids.push_back(term.bytes);
    for (const EdgeId id : edges_[node]) {
      const Edge& edge = problem_.edges[id];
      ids.insert(ids.end(), {edge.costs, edge.first == node ? 1U : 0U, count(edge_memory_[id])});
      for (const MemoryTerm& term : edge_memory_[id]) ids.push_back(term.bytes);
    }
    return ids;
  }

  bool is_dominated(Strategy left, std::span<const Strategy> domain) {
    weigh_where_best(left);
    return std::ranges::any_of(domain, [&](Strategy taken) {
      return losses_[taken] <= 0 && taken != left && can_replace(taken, left);
    });
  }

 private:
  using Key = std::array<std::uint32_t, 3>;
  struct CostSide {
    Side side;
    std::span<const Strategy> cheapest_columns;
  };

  // Fills `losses_` with how much more each strategy costs than `left`, when every neighbour takes
  // the strategy that suits `left` best. One that costs more even then cannot dominate `left`,
  // which quickly rules out most pairs.
  void weigh_where_best(Strategy left) {
    const Table own = problem_.costs_of(node_);
    losses_.resize(own.size());
    for (Strategy row = 0; row < own.size(); ++row)
      losses_[row] = static_cast<double>(own[row] - own[left]);
    for (const CostSide& edge : costs_) {
      const Side side = edge.side;
      const Strategy column = edge.cheapest_columns[left];
      const Cost base = side.at(left, column);
      for (Strategy row = 0; row < own.size(); ++row) {
        losses_[row] += static_cast<double>(side.at(row, column) - base);
      }
    }
  }

  bool can_replace(Strategy taken, Strategy left) const {
    for (const MemoryTerm& term : node_memory_[node_]) {
      const Table bytes = problem_.tables[term.bytes];
      if (bytes[taken] > bytes[left]) return false;
    }
    WideCost total = problem_.costs_of(node_)[taken] - problem_.costs_of(node_)[left];
    for (const CostSide& edge : costs_) {
      const Cost most = regret(edge.side, taken, left);
      if (most == kForbidden) return false;
      total += most;
    }
    return total <= 0 && std::ranges::all_of(memory_, [&](const Side& side) {
             return regret(side, taken, left) <= 0;
           });
  }

  const Problem& problem_;
  Groups<EdgeId> edges_;
  Groups<MemoryTerm> node_memory_;
  Groups<MemoryTerm> edge_memory_;
  std::unordered_map<Key, std::vector<Strategy>, boost::hash<Key>> cheapest_;
  NodeId node_ = 0;
  std::vector<CostSide> costs_;
  std::vector<Side> memory_;
  std::vector<double> losses_;
};

}  // namespace

Domains all_strategies(const Problem& problem) {
  Domains domains(problem.node_count());
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    domains[node].resize(problem.strategy_count(node));
    std::iota(domains[node].begin(), domains[node].end(), 0);
  }
  return domains;
}

Domains supported_strategies(const Problem& problem) {
  Domains domains(problem.node_count());
  std::vector<NodeId> changed;
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    const Table costs = problem.costs_of(node);
    for (Strategy strategy = 0; strategy < costs.size(); ++strategy) {
      if (costs[strategy] != kForbidden) domains[node].push_back(strategy);
    }
    changed.push_back(node);
  }

  const Groups<EdgeId> edges = edges_by_node(problem);
  std::vector<bool> is_waiting(problem.node_count(), true);
  for (std::size_t next = 0; next < changed.size(); ++next) {
    const NodeId partner = changed[next];
    is_waiting[partner] = false;
    for (const EdgeId id : edges[partner]) {
      const Edge& edge = problem.edges[id];
      const NodeId node = edge.first == partner ? edge.second : edge.first;
      const Side side(problem, edge, node, edge.costs);
      const auto lacks_partner = [&](Strategy row) {
        return std::ranges::all_of(
            domains[partner], [&](Strategy column) { return side.at(row, column) == kForbidden; });
      };
      if (std::erase_if(domains[node], lacks_partner) > 0 && !is_waiting[node]) {
        is_waiting[node] = true;
        changed.push_back(node);
      }
    }
  }
  return domains;
}

void remove_dominated_strategies(const Problem& problem, NodeId node_count, Domains& domains) {
  DominanceTest test(problem);
  // Repeated layers pose the same question many times.
  boost::unordered_flat_map<std::pair<std::vector<std::uint32_t>, std::vector<Strategy>>, NodeId>
      answered;
  for (NodeId node = 0; node < node_count; ++node) {
    std::vector<Strategy>& domain = domains[node];
    if (domain.size() == 1) continue;
    const auto [twin, is_new] = answered.try_emplace({test.signature_of(node), domain}, node);
    if (!is_new) {
      domain = domains[twin->second];
      continue;
    }
    test.look_at(node);
    // One at a time, from the back, so that of equal strategies the first remains.
    for (std::size_t i = domain.size(); i-- > 0;) {
      if (test.is_dominated(domain[i], domain)) {
        domain.erase(domain.begin() + static_cast<std::ptrdiff_t>(i));
      }
    }
  }
}

}  // namespace shardwright
