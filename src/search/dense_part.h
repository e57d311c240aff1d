#pragma once

#include <span>
#include <vector>

#include "partition/regions.h"
#include "problem/groups.h"
#include "search/kernels.h"
#include "search/prices.h"

namespace shardwright {

// A part's tables as the kernels want them: doubles, rounded down, padded, and both ways up.
// Forbidden is infinity.
class DensePart {
 public:
  // An edge, leaving one of its ends.
  struct Arc {
    NodeId target = 0;
    EdgeId edge = 0;
    bool is_reversed = false;  // Whether it leaves the edge's second node.

    Arc reversed(NodeId source) const { return {source, edge, !is_reversed}; }
  };

  explicit DensePart(const Problem& problem);

  const Problem& problem() const { return problem_; }
  std::span<const Arc> arcs_to_earlier(NodeId node) const { return arcs_[2 * std::size_t{node}]; }
  std::span<const Arc> arcs_to_later(NodeId node) const { return arcs_[2 * std::size_t{node} + 1]; }

  // A value for each strategy of each node fits one array, in which these are the node's.
  std::size_t start_of(NodeId node) const { return node_starts_[node]; }
  std::size_t width_of(NodeId node) const { return node_starts_[node + 1] - node_starts_[node]; }
  // Likewise for one message on each edge, in either direction.
  std::size_t message_start_of(EdgeId edge) const { return message_starts_[edge]; }
  std::size_t message_size() const { return message_starts_.back(); }
  std::size_t greatest_width() const { return greatest_width_; }

  // Cost plus priced memory, for all nodes.
  Values priced_nodes(const Prices& prices) const;
  // The same for `count` rows of an arc's table, of which there is one for each strategy of its
  // source. The result may lie in `scratch`.
  const double* priced_rows(const Arc& arc, Strategy first, Strategy count, const Prices& prices,
                            Values& scratch) const;

 private:
  using Matrix = std::array<std::size_t, 2>;  // Where it starts, upright and transposed.
  struct EdgeMemory {
    MemoryTerm term;
    Matrix bytes{};
  };

  void convert_tables();

  const Problem& problem_;
  const Kernels& kernels_ = best_kernels();
  Groups<Arc> arcs_;
  std::vector<std::size_t> node_starts_{0};
  std::vector<std::size_t> message_starts_{0};
  std::size_t greatest_width_ = 0;
  Values node_costs_;
  Values matrices_;
  std::vector<Matrix> edge_costs_;
  Groups<EdgeMemory> edge_memory_;
};

// All that the parts of the search share, and none of them changes.
struct SearchSpace {
  SearchSpace(const Regions& all_regions, const Profile& memory_headroom);

  // The scale on which memory counts as much or little.
  double limit_bytes() const {
    return static_cast<double>(regions.separators().problem.memory_limit) + 1;
  }

  const Regions& regions;
  const Profile& headroom;
  std::vector<DensePart> parts;
};

// Prices, and what each strategy of each node on this rank costs with its memory at those prices.
struct PricedCosts {
  PricedCosts(const SearchSpace& space, Prices memory_prices);

  Prices prices;
  std::vector<Values> nodes;  // By part.
};

}  // namespace shardwright
