#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <vector>

namespace shardwright {

// Costs by the choices of two nodes. Infinity forbids a pair.
class CostMatrix {
 public:
  CostMatrix() = default;
  CostMatrix(std::size_t height, std::size_t width);

  std::size_t height() const { return height_; }
  std::size_t width() const { return width_; }
  std::span<double> operator[](std::size_t row) { return {values_.data() + row * width_, width_}; }
  std::span<const double> operator[](std::size_t row) const {
    return {values_.data() + row * width_, width_};
  }
  CostMatrix transposed() const;

  static auto fields(auto& self) { return std::tie(self.height_, self.width_, self.values_); }

 private:
  std::size_t height_ = 0;
  std::size_t width_ = 0;
  std::vector<double> values_;  // With the padding that the vector kernels need.
};

// Entry (i, j) is the least, over k, of left(i, k) + middle(k) + right(j, k).
CostMatrix min_plus_product(const CostMatrix& left, std::span<const double> middle,
                            const CostMatrix& right);

// Minimises a sum of costs on nodes and edges, for every pair of choices of two terminal nodes. It
// eliminates the other nodes one by one, which is exact on a series-parallel graph such as a
// transformer's layer. A node with more than two neighbours is cut loose from the least important,
// and the result is then a lower bound.
class SeriesParallelSolver {
 public:
  // Nodes are numbered in the order in which they are added.
  std::uint32_t add_node(std::vector<double> costs);
  // `costs` has a row for each choice of `first`.
  void add_edge(std::uint32_t first, std::uint32_t second, CostMatrix costs, double importance);

  // Has a row for each choice of `inlet`. Call it once.
  CostMatrix eliminate_all_but(std::uint32_t inlet, std::uint32_t outlet);
  // Each node's choice, given those of the terminals.
  std::vector<std::uint32_t> choices_for(std::uint32_t inlet_choice,
                                         std::uint32_t outlet_choice) const;

 private:
  struct Edge {
    CostMatrix costs;
    double importance = 0;
  };
  struct Node {
    std::vector<double> costs;
    // By neighbour, with a row for each of the neighbour's choices. Both ends list an edge, but
    // only one of them has its costs. A node takes over all of its edges when it is eliminated.
    std::map<std::uint32_t, Edge> edges = {};
  };

  void take_over_edges(std::uint32_t node);
  void eliminate(std::uint32_t node);

  std::vector<Node> nodes_;
  std::vector<std::uint32_t> eliminated_;
  std::uint32_t inlet_ = 0;
  std::uint32_t outlet_ = 0;
};

}  // namespace shardwright
