#pragma once

#include <span>
#include <vector>

#include "problem/elimination_counts.h"
#include "search/elimination/elimination_order.h"
#include "search/elimination/factors.h"
#include "search/simd/kernels.h"

namespace shardwright {

// Exact variable elimination. Each node in turn is replaced by a table, over its neighbours, of the
// least that it can add. A node's tables are its bucket, and are laid out with that node fastest.
class Elimination {
 public:
  // `entries_to_add` says roughly how large the tables are that will be added.
  Elimination(EliminationOrder order, std::size_t entries_to_add);

  // These add to the sum that is to be made least. Only the first strategy of a held node is read.
  void add_node(NodeId node, const auto& value_of);
  void add_pair(NodeId first, NodeId second, const auto& value_of);
  void add_table(std::span<const Factors::Axis> axes, std::span<const double> values);

  void run();

  const std::vector<Strategy>& sizes() const { return order_.sizes; }
  const EliminationCounts& counts() const { return counts_; }

  // The least sum, if every node was eliminated; otherwise the part of it that depends on none.
  double constant() const { return constant_; }
  // The tables over the nodes that were not eliminated, whose numbers are lowered by `offset`.
  Factors remainder(NodeId offset) const;

  // Given the strategies of the other nodes, chooses the best for the eliminated ones.
  void choose(std::span<Strategy> strategies) const;

 private:
  static constexpr std::uint32_t kNoTable = std::numeric_limits<std::uint32_t>::max();
  struct Entry {
    std::size_t first_value = 0;
    std::uint32_t first_node = 0;
    std::uint32_t node_count = 0;
    std::uint32_t next_in_bucket = kNoTable;
  };

  std::span<const NodeId> scope_of(const Entry& table) const {
    return {nodes_.data() + table.first_node, table.node_count};
  }
  std::size_t entry_count(std::span<const NodeId> scope) const;
  void sort_scope();
  double* begin_table();
  std::uint32_t table_with_same_scope() const;
  bool file_table();
  void link_table();
  void eliminate(NodeId node);
  void count(NodeId node, bool are_neighbours_joined);
  void step_through_rows(std::size_t table_count, const auto& visit);

  const Kernels& kernels_ = best_kernels();
  EliminationOrder order_;
  std::vector<std::uint32_t> positions_;  // In the order; the remaining nodes come after it.
  std::vector<std::uint32_t> buckets_;    // The first table of each node.
  std::vector<Entry> tables_;             // First, one for each node by itself.
  std::vector<NodeId> nodes_;
  std::vector<double> values_;
  std::size_t value_count_ = 0;  // `values_` has room beyond these.
  double constant_ = 0;
  EliminationCounts counts_;
  std::vector<EliminationShape> last_leaves_;  // Of each node, or null if it has had none.

  // The table being made: its nodes, and for each of its sources the rows and the stride of each
  // node.
  std::vector<NodeId> scope_;
  std::vector<Rows> rows_;
  std::vector<std::size_t> strides_;
  std::vector<Strategy> counters_;
};

void Elimination::add_node(NodeId node, const auto& value_of) {
  double* sums = order_.sizes[node] == 1 ? &constant_ : &values_[tables_[node].first_value];
  for (Strategy i = 0; i < order_.sizes[node]; ++i) sums[i] += value_of(i);
}

void Elimination::add_pair(NodeId first, NodeId second, const auto& value_of) {
  const Strategy height = order_.sizes[first];
  const Strategy width = order_.sizes[second];
  if (height == 1) return add_node(second, [&](Strategy j) { return value_of(0, j); });
  if (width == 1) return add_node(first, [&](Strategy i) { return value_of(i, 0); });
  const bool is_first_fastest = positions_[first] < positions_[second];
  scope_ = {is_first_fastest ? first : second, is_first_fastest ? second : first};
  double* out = begin_table();
  const std::size_t row_stride = is_first_fastest ? 1 : width;
  const std::size_t column_stride = is_first_fastest ? height : 1;
  for (Strategy i = 0; i < height; ++i) {
    for (Strategy j = 0; j < width; ++j) out[i * row_stride + j * column_stride] = value_of(i, j);
  }
  link_table();
}

}  // namespace shardwright
