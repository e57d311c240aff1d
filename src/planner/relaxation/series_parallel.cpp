#include "planner/relaxation/series_parallel.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <set>

#include "search/simd/kernels.h"

namespace shardwright {
namespace {

void add_to(std::span<double> sum, std::span<const double> more) {
  std::ranges::transform(sum, more, sum.begin(), std::plus{});
}

// Adds to `sums` each row's least sum with `costs`.
void add_least_sums(const CostMatrix& matrix, std::span<const double> costs,
                    std::span<double> sums) {
  CostMatrix padded(1, costs.size());
  std::ranges::copy(costs, padded[0].begin());
  const std::array<Rows, 2> tables{{{matrix[0].data(), matrix.width()}, {padded[0].data(), 0}}};
  std::vector<double> least(matrix.height());
  best_kernels().least_sums(tables.data(), tables.size(), costs.size(), least.size(), least.data());
  add_to(sums, least);
}

// The columns outside [begin, end) are forbidden. A layer is recomputed as a whole or not at all,
// and the choices that recompute are the second half. So most rows need only one half.
struct OpenColumns {
  explicit OpenColumns(std::span<const double> row) : end(row.size()) {
    const auto is_forbidden = [](double cost) { return std::isinf(cost); };
    const std::size_t half = row.size() / 2;
    if (std::ranges::all_of(row.first(half), is_forbidden)) begin = half;
    if (std::ranges::all_of(row.subspan(half), is_forbidden)) end = half;
  }

  bool operator==(const OpenColumns&) const = default;

  std::size_t begin = 0;
  std::size_t end;
};

}  // namespace

CostMatrix min_plus_product(const CostMatrix& left, std::span<const double> middle,
                            const CostMatrix& right) {
  std::vector<std::pair<OpenColumns, std::size_t>>
      runs;  // Of rows of `right`, each with its length.
  for (std::size_t j = 0; j < right.height(); ++j) {
    const OpenColumns columns(right[j]);
    if (runs.empty() || runs.back().first != columns) runs.emplace_back(columns, 0);
    ++runs.back().second;
  }
  CostMatrix product(left.height(), right.height());
  CostMatrix sum(1, middle.size());
  for (std::size_t i = 0; i < left.height(); ++i) {
    std::ranges::transform(left[i], middle, sum[0].begin(), std::plus{});
    const OpenColumns own(sum[0]);
    std::size_t j = 0;
    for (const auto& [columns, count] : runs) {
      const std::size_t begin = std::max(own.begin, columns.begin);
      const std::size_t end = std::min(own.end, columns.end);
      if (begin < end) {
        const std::array<Rows, 2> tables{{{&sum[0][begin], 0}, {&right[j][begin], right.width()}}};
        best_kernels().least_sums(tables.data(), tables.size(), end - begin, count, &product[i][j]);
      } else {
        std::fill_n(&product[i][j], count, kInfinity);
      }
      j += count;
    }
  }
  return product;
}

CostMatrix::CostMatrix(std::size_t height, std::size_t width)
    : height_(height), width_(width), values_(height * width + kPadding) {}

CostMatrix CostMatrix::transposed() const {
  CostMatrix result(width_, height_);
  for (std::size_t row = 0; row < height_; ++row) {
    for (std::size_t column = 0; column < width_; ++column)
      result[column][row] = (*this)[row][column];
  }
  return result;
}

std::uint32_t SeriesParallelSolver::add_node(std::vector<double> costs) {
  nodes_.push_back({std::move(costs)});
  return nodes_.size() - 1;
}

void SeriesParallelSolver::add_edge(std::uint32_t first, std::uint32_t second, CostMatrix costs,
                                    double importance) {
  Edge& at_second = nodes_[second].edges[first];
  Edge& at_first = nodes_[first].edges[second];
  at_first.importance = at_second.importance += importance;
  const bool is_at_first = at_first.costs.height() > 0;
  CostMatrix& known = is_at_first ? at_first.costs : at_second.costs;
  if (is_at_first) costs = costs.transposed();
  for (std::size_t row = 0; row < known.height(); ++row) add_to(costs[row], known[row]);
  known = std::move(costs);
}

void SeriesParallelSolver::take_over_edges(std::uint32_t node) {
  for (auto& [neighbour, edge] : nodes_[node].edges) {
    const auto theirs = nodes_[neighbour].edges.extract(node);
    if (edge.costs.height() == 0) edge.costs = theirs.mapped().costs.transposed();
  }
}

void SeriesParallelSolver::eliminate(std::uint32_t node) {
  take_over_edges(node);
  const Node& own = nodes_[node];
  std::vector<std::pair<double, std::uint32_t>> neighbours;
  for (const auto& [neighbour, edge] : own.edges)
    neighbours.emplace_back(edge.importance, neighbour);
  std::ranges::sort(neighbours, std::greater{});
  const auto edge_to = [&](std::size_t i) -> const CostMatrix& {
    return own.edges.at(neighbours[i].second).costs;
  };
  for (std::size_t i = 2; i < neighbours.size(); ++i) {
    add_least_sums(edge_to(i), std::vector<double>(own.costs.size()),
                   nodes_[neighbours[i].second].costs);
  }
  if (neighbours.empty()) {
    for (double& cost : nodes_[inlet_].costs) cost += std::ranges::min(own.costs);
  } else if (neighbours.size() == 1) {
    add_least_sums(edge_to(0), own.costs, nodes_[neighbours[0].second].costs);
  } else {
    add_edge(neighbours[0].second, neighbours[1].second,
             min_plus_product(edge_to(0), own.costs, edge_to(1)), neighbours[1].first);
  }
  eliminated_.push_back(node);
}

CostMatrix SeriesParallelSolver::eliminate_all_but(std::uint32_t inlet, std::uint32_t outlet) {
  inlet_ = inlet;
  outlet_ = outlet;
  std::set<std::pair<std::size_t, std::uint32_t>> by_degree;
  const auto entry_of = [&](std::uint32_t node) {
    return std::pair(nodes_[node].edges.size(), node);
  };
  const auto enlist = [&](std::uint32_t node) {
    if (node != inlet && node != outlet) by_degree.insert(entry_of(node));
  };
  for (std::uint32_t node = 0; node < nodes_.size(); ++node) enlist(node);
  while (!by_degree.empty()) {
    const std::uint32_t node = by_degree.extract(by_degree.begin()).value().second;
    for (const auto& edge : nodes_[node].edges) by_degree.erase(entry_of(edge.first));
    eliminate(node);
    for (const auto& edge : nodes_[node].edges) enlist(edge.first);
  }
  CostMatrix own(nodes_[inlet].costs.size(), nodes_[outlet].costs.size());
  for (std::size_t row = 0; row < own.height(); ++row) {
    std::ranges::fill(own[row], nodes_[inlet].costs[row]);
    add_to(own[row], nodes_[outlet].costs);
  }
  add_edge(inlet, outlet, std::move(own), 0);
  take_over_edges(outlet);
  return std::move(nodes_[outlet].edges.at(inlet).costs);
}

std::vector<std::uint32_t> SeriesParallelSolver::choices_for(std::uint32_t inlet_choice,
                                                             std::uint32_t outlet_choice) const {
  std::vector<std::uint32_t> choices(nodes_.size());
  choices[inlet_] = inlet_choice;
  choices[outlet_] = outlet_choice;
  for (auto node = eliminated_.rbegin(); node != eliminated_.rend(); ++node) {
    std::vector<double> costs = nodes_[*node].costs;
    for (const auto& [neighbour, edge] : nodes_[*node].edges) {
      add_to(costs, edge.costs[choices[neighbour]]);
    }
    choices[*node] = std::ranges::min_element(costs) - costs.begin();
  }
  return choices;
}

}  // namespace shardwright
