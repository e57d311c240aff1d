#pragma once

#include <span>
#include <vector>

#include "problem/problem.h"

namespace shardwright {

// A problem's graph without its strategies and tables: small enough for every rank to hold.
struct Topology {
  struct Link {
    NodeId first = 0;
    NodeId second = 0;
    std::uint64_t work = 1;  // In proportion to the size of its table, if that is known.
  };

  NodeId node_count = 0;
  std::vector<Link> edges;
  std::size_t edge_kind_count = 0;  // Of edges whose tables must be built apart.
  // Sweeps go fastest from producers to consumers. If the nodes are not numbered so, this sorts
  // them.
  std::vector<std::uint32_t> sweep_order = {};
};

// Some nodes and edges of a problem, numbered afresh.
struct Subgraph {
  struct Link {
    EdgeId id = 0;     // In the whole problem.
    NodeId first = 0;  // Positions in `nodes`.
    NodeId second = 0;
  };

  std::vector<NodeId> nodes;
  // The nodes after this many are only ends of edges: their costs are zero and they hold no memory.
  NodeId charged_count = 0;
  std::vector<Link> edges;
};

// Makes the parts of a problem on demand, so that no rank has to hold the whole.
class ProblemSource {
 public:
  virtual ~ProblemSource() = default;
  // Whether every rank holds all tables anyway.
  virtual bool is_stored() const { return false; }
  virtual Topology topology() const = 0;
  // One problem for each subgraph. They are asked for together so that they can share work.
  virtual std::vector<Problem> build(std::span<const Subgraph> subgraphs) const = 0;
};

// All of it in one piece.
Problem build_whole(const ProblemSource& source);

// The source of a problem that is already in memory, and outlives it.
class StoredProblem final : public ProblemSource {
 public:
  explicit StoredProblem(const Problem& problem) : problem_(problem) {}
  bool is_stored() const override { return true; }
  Topology topology() const override;
  std::vector<Problem> build(std::span<const Subgraph> subgraphs) const override;

 private:
  const Problem& problem_;
};

}  // namespace shardwright
