#include "support/small_problems.h"

#include <array>
#include <random>

namespace shardwright {
namespace {

constexpr TimePoint kTimePoints = 6;

struct PlainTotals {
  Cost cost = 0;
  Bytes peak = 0;
};

std::optional<PlainTotals> totals_of(const Problem& problem, std::span<const Strategy> chosen) {
  const auto pair_of = [&](const Edge& edge) {
    return chosen[edge.first] * problem.costs_of(edge.second).size() + chosen[edge.second];
  };
  PlainTotals totals;
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    if (problem.costs_of(node)[chosen[node]] == kForbidden) return std::nullopt;
    totals.cost += problem.costs_of(node)[chosen[node]];
  }
  for (const Edge& edge : problem.edges) {
    if (problem.tables[edge.costs][pair_of(edge)] == kForbidden) return std::nullopt;
    totals.cost += problem.tables[edge.costs][pair_of(edge)];
  }
  std::vector<Bytes> used(problem.step_count + 1);
  const auto hold = [&](const MemoryTerm& term, std::size_t entry) {
    for (TimePoint point = term.begin; point < term.end; ++point) {
      used[point] += problem.tables[term.bytes][entry];
    }
  };
  for (const MemoryTerm& term : problem.node_memory) hold(term, chosen[term.owner]);
  for (const MemoryTerm& term : problem.edge_memory) hold(term, pair_of(problem.edges[term.owner]));
  totals.peak = std::ranges::max(used);
  return totals;
}

std::vector<PlainTotals> all_allowed_assignments(const Problem& problem) {
  std::vector<PlainTotals> all;
  std::vector<Strategy> chosen(problem.node_count());
  for (NodeId carry = 0; carry < problem.node_count();) {
    if (const auto totals = totals_of(problem, chosen)) all.push_back(*totals);
    for (carry = 0; carry < chosen.size() && ++chosen[carry] == problem.strategy_count(carry);) {
      chosen[carry++] = 0;
    }
  }
  return all;
}

class Generator {
 public:
  Generator(std::uint64_t seed, Cost unit) : random_(seed), unit_(unit) {}

  Problem run(Limit limit) {
    problem_.step_count = kTimePoints;
    const auto count = static_cast<NodeId>(1 + below(9));
    for (NodeId node = 0; node < count; ++node) {
      const std::size_t strategies = 1 + below(count <= 5 ? 6 : 3);
      problem_.node_costs.push_back(problem_.tables.intern(costs(strategies, 3)));
      for (auto left = below(3); left > 0; --left) {
        problem_.node_memory.push_back(term(node, strategies));
      }
    }
    add_edges(count);
    if (limit != Limit::none) set_limit(limit);
    return std::move(problem_);
  }

 private:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }

  std::vector<Cost> costs(std::size_t size, std::int64_t percent_forbidden) {
    std::vector<Cost> values(size);
    for (Cost& value : values) {
      value = below(100) < percent_forbidden ? kForbidden : below(40) * unit_ + below(3);
    }
    return values;
  }

  MemoryTerm term(std::uint32_t owner, std::size_t size) {
    std::vector<Bytes> bytes(size);
    for (Bytes& value : bytes) value = below(30);
    const auto begin = static_cast<TimePoint>(below(kTimePoints));
    return {owner, begin, static_cast<TimePoint>(begin + 1 + below(kTimePoints - begin)),
            problem_.tables.intern(bytes)};
  }

  void add_edge(NodeId first, NodeId second) {
    if (below(2) == 0) std::swap(first, second);
    const Strategy columns = problem_.strategy_count(second);
    std::vector<Cost> table =
        costs(std::size_t{problem_.strategy_count(first)} * columns, below(2) * 15);
    const std::int64_t style = below(8);
    for (std::size_t i = 0; i < table.size(); ++i) {
      const auto row = static_cast<Cost>(i / columns);
      const auto column = static_cast<Cost>(i % columns);
      if (style == 0 && column != (row + 1) % columns) table[i] = kForbidden;  // A follower.
      if (style == 1) table[i] = 3 * row + 5 * column;                         // Separable.
    }
    if (below(5) == 0) {
      problem_.edge_memory.push_back(
          term(static_cast<EdgeId>(problem_.edges.size()), table.size()));
    }
    problem_.edges.push_back({first, second, problem_.tables.intern(table)});
  }

  void add_edges(NodeId count) {
    const std::int64_t style = below(4);
    for (NodeId node = 1; node < count; ++node) {
      add_edge(style == 0 ? 0 : node - 1, node);             // A star or a chain.
      if (style == 2 && node > 1) add_edge(node - 2, node);  // Triangles.
    }
    for (auto left = below(style == 3 ? 2 * count : 3); left > 0; --left) {
      const auto first = static_cast<NodeId>(below(count));
      add_edge(first, static_cast<NodeId>(below(count)));
    }
  }

  void set_limit(Limit limit) {
    const std::vector<PlainTotals> all = all_allowed_assignments(problem_);
    if (all.empty()) return;
    const Bytes least = std::ranges::min(all, {}, &PlainTotals::peak).peak;
    const Bytes of_cheapest = std::ranges::min(all, {}, &PlainTotals::cost).peak;
    problem_.memory_limit = limit == Limit::binding
                                ? least + below(std::max<Bytes>(of_cheapest - least, 1))
                                : std::max<Bytes>(0, least - 1 - below(5));
  }

  std::mt19937_64 random_;
  Cost unit_;
  Problem problem_;
};

}  // namespace

Problem small_problem(std::uint64_t seed, Limit limit, Cost unit) {
  return Generator(seed, unit).run(limit);
}

std::optional<Cost> cost_of(const Problem& problem, std::span<const Strategy> chosen) {
  const std::optional<PlainTotals> totals = totals_of(problem, chosen);
  return totals && totals->peak <= problem.memory_limit ? std::optional(totals->cost)
                                                        : std::nullopt;
}

std::optional<Cost> brute_force_optimum(const Problem& problem) {
  std::optional<Cost> best;
  for (const PlainTotals& totals : all_allowed_assignments(problem)) {
    if (totals.peak <= problem.memory_limit && (!best || totals.cost < *best)) best = totals.cost;
  }
  return best;
}

}  // namespace shardwright
