#pragma once

#include <span>
#include <vector>

#include "problem/groups.h"
#include "search/bound/memory_prices.h"
#include "search/simd/kernels.h"

namespace shardwright {

// One part of the problem, laid out for message passing. Each edge's table is converted to floats,
// rounded down, and stored along with its transpose. A forbidden entry becomes infinity.
class DensePart {
 public:
  // An edge in one direction: from a source node to `target`.
  struct Arc {
    std::size_t first_entry = 0;  // Where its table starts, with a row for each source strategy.
    Strategy height = 0;
    Strategy width = 0;
    NodeId target = 0;
    EdgeId edge = 0;
    Slot slot = 0;             // Where the edge's message lies.
    bool is_reversed = false;  // True if the source is the edge's second node.
    bool holds_memory = false;

    Arc reversed(NodeId source) const;
  };

  explicit DensePart(const Problem& problem);

  const Problem& problem() const { return problem_; }
  NodeId node_count() const { return problem_.node_count(); }
  Strategy strategy_count(NodeId node) const { return first_of(node + 1) - first_of(node); }
  std::span<const Arc> arcs_to_earlier(NodeId node) const { return backward_arcs_[node]; }
  std::span<const Arc> arcs_to_later(NodeId node) const { return forward_arcs_[node]; }
  // The message slots of all the node's edges. Edges to earlier nodes come first.
  std::span<const Slot> slots_of(NodeId node) const { return slots_[node]; }

  // The strategies of all nodes are numbered consecutively. This is the number of the node's first.
  std::size_t first_of(NodeId node) const { return first_strategies_[node]; }
  // Where the node starts in an array that pads each node for the kernels.
  std::size_t padded_start_of(NodeId node) const { return padded_starts_[node]; }
  std::size_t message_size() const { return slot_count_ * kPadding; }
  std::size_t greatest_padded_width() const { return greatest_padded_width_; }

  // Cost plus priced memory, for each strategy of a node.
  void price_node(NodeId node, const MemoryPrices& prices, std::span<double> costs) const;
  // Cost plus priced memory, for `count` rows of an arc's table from row `first` on. The result may
  // point into `scratch`.
  Matrix priced_rows(const Arc& arc, Strategy first, Strategy count, const MemoryPrices& prices,
                     Floats& scratch) const {
    const Matrix rows{&matrices_[arc.first_entry + std::size_t{first} * arc.width], count,
                      arc.width};
    return arc.holds_memory ? add_priced_memory(arc, first, rows, prices, scratch) : rows;
  }
  std::span<const MemoryTerm> node_memory_of(NodeId node) const { return node_memory_[node]; }
  std::span<const MemoryTerm> edge_memory_of(EdgeId edge) const { return edge_memory_[edge]; }

 private:
  void convert_tables();
  std::size_t add_matrix(TableId table, const Edge& edge);
  void link_arcs(std::span<const std::size_t> first_entries);
  Matrix add_priced_memory(const Arc& arc, Strategy first, Matrix rows, const MemoryPrices& prices,
                           Floats& scratch) const;

  const Problem& problem_;
  std::vector<std::size_t> first_strategies_{0};
  std::vector<std::size_t> padded_starts_{0};
  std::size_t greatest_padded_width_ = 0;
  Groups<MemoryTerm> node_memory_;
  Groups<MemoryTerm> edge_memory_;
  // Where each edge memory term's table starts in `matrices_`.
  Groups<std::size_t> memory_entries_;
  Floats matrices_;  // Each table is followed by its transpose.
  Groups<Arc> forward_arcs_;
  Groups<Arc> backward_arcs_;
  Groups<Slot> slots_;
  Slot slot_count_ = 0;
};

}  // namespace shardwright
