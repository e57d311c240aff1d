#include "search/tree/coupling.h"

#include <cmath>

namespace shardwright {
namespace {

// The mean distance of a table from the nearest sum of a cost of the row and a cost of the column,
// if rows and columns are drawn independently by their weights.
double interaction(Table costs, std::span<const double> rows, std::span<const double> columns,
                   double gap) {
  const auto for_each_pair = [&](const auto& visit) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (std::size_t j = 0; rows[i] > 0 && j < columns.size(); ++j) {
        visit(i, j, std::min(static_cast<double>(costs[i * columns.size() + j]) / gap, 1.0));
      }
    }
  };
  std::vector<double> row_means(rows.size());
  std::vector<double> column_means(columns.size());
  double mean = 0;
  for_each_pair([&](std::size_t i, std::size_t j, double cost) {
    row_means[i] += columns[j] * cost;
    column_means[j] += rows[i] * cost;
    mean += rows[i] * columns[j] * cost;
  });
  double distance = 0;
  for_each_pair([&](std::size_t i, std::size_t j, double cost) {
    distance += rows[i] * columns[j] * std::abs(cost - row_means[i] - column_means[j] + mean);
  });
  return distance;
}

}  // namespace

std::vector<double> coupling_by_node(const DensePart& part, std::span<const double> marginals,
                                     double gap) {
  const auto weights_of = [&](NodeId node) {
    return marginals.subspan(part.first_of(node), part.strategy_count(node));
  };
  std::vector<double> coupling(part.node_count());
  for (const Edge& edge : part.problem().edges) {
    const double amount = interaction(part.problem().tables[edge.costs], weights_of(edge.first),
                                      weights_of(edge.second), gap);
    coupling[edge.first] += amount;
    coupling[edge.second] += amount;
  }
  return coupling;
}

}  // namespace shardwright
