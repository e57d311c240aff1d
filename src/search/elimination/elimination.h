#pragma once

#include <span>
#include <vector>

#include "problem/elimination_counts.h"
#include "search/elimination/elimination_order.h"
#include "search/elimination/factors.h"
#include "search/simd/kernels.h"

namespace shardwright {

// Exact variable elimination (bucket elimination). Each node in turn is replaced by a table over
// its neighbours, which holds the least that the node can add for each of their combinations. A
// table lies in the bucket of its node that is eliminated first, and that node's axis varies
// fastest.
class Elimination {
 public:
  // `entries_to_add` says roughly how large the tables are that will be added.
  Elimination(EliminationOrder order, std::size_t entries_to_add);

  // These three add terms to the objective. For a fixed node, only its first strategy is read.
  void add_node(NodeId node, const auto& value_of);
  void add_pair(NodeId first, NodeId second, const auto& value_of);
  void add_table(std::span<const Factors::Axis> axes, std::span<const double> values);

  void run();

  const std::vector<Strategy>& sizes() const { return order_.sizes; }
  const EliminationCounts& counts() const { return counts_; }

  // After run(): the minimum, if every node was eliminated. Otherwise it is the part of the
  // objective that depends on no remaining node.
  double constant() const { return constant_; }
  // The tables over the nodes that were not eliminated. `offset` is subtracted from node numbers.
  Factors remainder(NodeId offset) const;

  // Back-substitution: given the remaining nodes' strategies, fills in the best for the eliminated.
  void choose(std::span<Strategy> strategies) const;

 private:
  static constexpr std::uint32_t kNoTable = std::numeric_limits<std::uint32_t>::max();
  // A table: where its values start in `values_`, and where its scope lies in `nodes_`.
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
  bool merge_or_link_table();
  void link_table();
  void eliminate(NodeId node);
  void count(NodeId node, bool are_neighbours_joined);
  void step_through_rows(std::size_t table_count, const auto& visit);

  const Kernels& kernels_ = best_kernels();
  EliminationOrder order_;
  // Each node's place in the order. The remaining nodes come last.
  std::vector<std::uint32_t> positions_;
  std::vector<std::uint32_t> buckets_;  // The head of each node's linked list of tables.
  std::vector<Entry> tables_;           // It starts with each node's unary table.
  std::vector<NodeId> nodes_;
  std::vector<double> values_;
  std::size_t value_count_ = 0;  // How much of `values_` is in use.
  double constant_ = 0;
  EliminationCounts counts_;
  // For each node: how its latest eliminated leaf was counted, or null if it has had none.
  std::vector<EliminationShape> last_leaves_;

  // Scratch space for the table that is being computed: its nodes, and for each table that goes
  // into it the current row and the stride of each node.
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
