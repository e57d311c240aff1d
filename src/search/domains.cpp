#include "search/domains.h"

#include <array>
#include <boost/container_hash/hash.hpp>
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

// The most that taking one row of a table in place of another can add, worked out on demand.
class Regrets {
 public:
  Regrets(const Side& side, Strategy row_count) : side_(side), row_count_(row_count) {}

  // A quick lower bound: the regret in the column where the row that is left does best.
  Cost at_least(Strategy taken, Strategy left) {
    if (best_columns_.empty()) find_best_columns();
    const Strategy column = best_columns_[left];
    if (side_.at(left, column) == kForbidden) return -kLargestCost;
    return side_.at(taken, column) == kForbidden ? kForbidden
                                                 : side_.at(taken, column) - side_.at(left, column);
  }

  Cost of(Strategy taken, Strategy left) {
    // A tall, thin table has too many pairs of rows to remember, and each is quick to compare.
    constexpr std::size_t kMostRowsPerColumn = 4;
    if (row_count_ > kMostRowsPerColumn * side_.column_count) return compare_rows(taken, left);
    if (known_.empty()) known_.assign(std::size_t{row_count_} * row_count_, kUnknown);
    Cost& regret = known_[std::size_t{taken} * row_count_ + left];
    if (regret == kUnknown) regret = compare_rows(taken, left);
    return regret;
  }

 private:
  static constexpr Cost kUnknown = std::numeric_limits<Cost>::min();

  Cost compare_rows(Strategy taken, Strategy left) const {
    Cost regret = -kLargestCost;
    for (Strategy column = 0; column < side_.column_count; ++column) {
      if (side_.at(left, column) == kForbidden) continue;
      if (side_.at(taken, column) == kForbidden) return kForbidden;
      regret = std::max(regret, side_.at(taken, column) - side_.at(left, column));
    }
    return regret;
  }

  void find_best_columns() {
    best_columns_.resize(row_count_);
    for (Strategy row = 0; row < row_count_; ++row) {
      for (Strategy column = 1; column < side_.column_count; ++column) {
        if (side_.at(row, column) < side_.at(row, best_columns_[row])) best_columns_[row] = column;
      }
    }
  }

  Side side_;
  Strategy row_count_;
  std::vector<Cost> known_;
  std::vector<Strategy> best_columns_;
};

class DominanceTest {
 public:
  explicit DominanceTest(const Problem& problem)
      : problem_(problem),
        edges_(edges_by_node(problem)),
        node_memory_(group_by_owner(problem.node_memory, problem.node_count())),
        edge_memory_(group_by_owner(problem.edge_memory, problem.edges.size())) {}

  void look_at(NodeId node) {
    node_ = node;
    cost_regrets_.clear();
    memory_regrets_.clear();
    for (const EdgeId id : edges_[node]) {
      const Edge& edge = problem_.edges[id];
      cost_regrets_.push_back(regrets(edge, edge.costs));
      for (const MemoryTerm& term : edge_memory_[id]) {
        memory_regrets_.push_back(regrets(edge, term.bytes));
      }
    }
  }

  bool can_replace(Strategy taken, Strategy left) {
    for (const MemoryTerm& term : node_memory_[node_]) {
      const Table bytes = problem_.tables[term.bytes];
      if (bytes[taken] > bytes[left]) return false;
    }
    return never_costs_more(taken, left, &Regrets::at_least) &&
           std::ranges::all_of(memory_regrets_,
                               [&](Regrets* table) { return table->of(taken, left) <= 0; }) &&
           never_costs_more(taken, left, &Regrets::of);
  }

 private:
  using Key = std::array<std::uint32_t, 3>;

  bool never_costs_more(Strategy taken, Strategy left, auto measure) {
    WideCost total = problem_.costs_of(node_)[taken] - problem_.costs_of(node_)[left];
    for (Regrets* table : cost_regrets_) {
      const Cost regret = (table->*measure)(taken, left);
      if (regret == kForbidden) return false;
      total += regret;
    }
    return total <= 0;
  }

  Regrets* regrets(const Edge& edge, TableId table) {
    const Strategy rows = problem_.strategy_count(node_);
    const Key key{table, rows, edge.first == node_ ? 1U : 0U};
    return &cache_.try_emplace(key, Side(problem_, edge, node_, table), rows).first->second;
  }

  const Problem& problem_;
  Groups<EdgeId> edges_;
  Groups<MemoryTerm> node_memory_;
  Groups<MemoryTerm> edge_memory_;
  std::unordered_map<Key, Regrets, boost::hash<Key>> cache_;
  NodeId node_ = 0;
  std::vector<Regrets*> cost_regrets_;
  std::vector<Regrets*> memory_regrets_;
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
  for (NodeId node = 0; node < node_count; ++node) {
    test.look_at(node);
    std::vector<Strategy>& domain = domains[node];
    // One at a time, from the back, so that of equal strategies the first remains.
    for (std::size_t i = domain.size(); i-- > 0;) {
      const Strategy left = domain[i];
      const auto replaces = [&](Strategy taken) {
        return taken != left && test.can_replace(taken, left);
      };
      if (std::ranges::any_of(domain, replaces)) {
        domain.erase(domain.begin() + static_cast<std::ptrdiff_t>(i));
      }
    }
  }
}

}  // namespace shardwright
