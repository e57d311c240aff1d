#include "search/dense_part.h"

#include <map>

#include "search/round_down.h"

namespace shardwright {
namespace {

double to_double(Cost cost) { return cost == kForbidden ? kInfinity : static_cast<double>(cost); }

}  // namespace

DensePart::DensePart(const Problem& problem)
    : problem_(problem), arcs_(2 * std::size_t{problem.node_count()}, [&](const auto& add) {
        for (EdgeId id = 0; id < problem.edges.size(); ++id) {
          const std::size_t first = problem.edges[id].first;
          const std::size_t second = problem.edges[id].second;
          add(2 * first + (second > first ? 1 : 0), Arc{problem.edges[id].second, id, false});
          add(2 * second + (first > second ? 1 : 0), Arc{problem.edges[id].first, id, true});
        }
      }) {
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    node_starts_.push_back(node_starts_.back() + padded(problem.strategy_count(node)));
    greatest_width_ = std::max(greatest_width_, width_of(node));
  }
  for (const Edge& edge : problem.edges) {
    message_starts_.push_back(message_starts_.back() +
                              std::max(width_of(edge.first), width_of(edge.second)));
  }
  run_rounded_down([&] { convert_tables(); });
}

void DensePart::convert_tables() {
  node_costs_.assign(node_starts_.back(), kInfinity);
  for (NodeId node = 0; node < problem_.node_count(); ++node) {
    std::ranges::transform(problem_.costs_of(node), &node_costs_[start_of(node)], to_double);
  }

  std::map<std::tuple<TableId, std::size_t, double>, Matrix> converted;
  const auto convert = [&](TableId id, const Edge& edge, double padding) {
    const std::size_t rows = problem_.strategy_count(edge.first);
    const std::size_t columns = problem_.strategy_count(edge.second);
    const Matrix matrix{matrices_.size(), matrices_.size() + rows * padded(columns)};
    const auto [entry, is_new] = converted.try_emplace({id, rows, padding}, matrix);
    if (!is_new) return entry->second;
    matrices_.resize(matrix[1] + columns * padded(rows), padding);
    for (std::size_t i = 0; i < rows; ++i) {
      for (std::size_t j = 0; j < columns; ++j) {
        const double value = to_double(problem_.tables[id][i * columns + j]);
        matrices_[matrix[0] + i * padded(columns) + j] = value;
        matrices_[matrix[1] + j * padded(rows) + i] = value;
      }
    }
    return matrix;
  };
  for (const Edge& edge : problem_.edges) {
    edge_costs_.push_back(convert(edge.costs, edge, kInfinity));
  }
  edge_memory_ = Groups<EdgeMemory>(problem_.edges.size(), [&](const auto& add) {
    for (const MemoryTerm& term : problem_.edge_memory) {
      add(term.owner, EdgeMemory{term, convert(term.bytes, problem_.edges[term.owner], 0)});
    }
  });
}

Values DensePart::priced_nodes(const Prices& prices) const {
  Values costs = node_costs_;
  for (const MemoryTerm& term : problem_.node_memory) {
    const double price = prices.of(term);
    if (price == 0) continue;
    double* cost = &costs[start_of(term.owner)];
    for (const Bytes bytes : problem_.tables[term.bytes]) {
      *cost++ += price * static_cast<double>(bytes);
    }
  }
  return costs;
}

const double* DensePart::priced_rows(const Arc& arc, Strategy first, Strategy count,
                                     const Prices& prices, Values& scratch) const {
  const std::size_t width = width_of(arc.target);
  const auto rows_of = [&](const Matrix& matrix) {
    return &matrices_[matrix[arc.is_reversed ? 1 : 0] + first * width];
  };
  const double* rows = rows_of(edge_costs_[arc.edge]);
  for (const EdgeMemory& memory : edge_memory_[arc.edge]) {
    const double price = prices.of(memory.term);
    if (price == 0) continue;
    scratch.resize(std::max(scratch.size(), count * width));
    kernels_.add_scaled(rows, price, rows_of(memory.bytes), count * width, scratch.data());
    rows = scratch.data();
  }
  return rows;
}

SearchSpace::SearchSpace(const Regions& all_regions, const Profile& memory_headroom)
    : regions(all_regions), headroom(memory_headroom) {
  for (const Part& part : regions.parts()) parts.emplace_back(part.problem);
}

PricedCosts::PricedCosts(const SearchSpace& space, Prices memory_prices)
    : prices(std::move(memory_prices)), nodes(space.parts.size()) {
  tbb::parallel_for(std::size_t{0}, nodes.size(), [&](std::size_t index) {
    nodes[index] = rounded_down([&] { return space.parts[index].priced_nodes(prices); });
  });
}

}  // namespace shardwright
