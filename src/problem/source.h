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
    std::uint64_t work = 1;  // Proportional to the size of the edge's table, if that is known.
  };

  NodeId node_count = 0;
  std::vector<Link> edges;
  // How many distinct edge tables must be built, if that is known.
  std::size_t edge_kind_count = 0;
  // A sort key for each node, or empty if nodes are already numbered from producers to consumers.
  // Message passing converges fastest in that order.
  std::vector<std::uint32_t> sweep_order = {};
};

// Some of a problem's nodes and edges, to be built as a problem with a numbering of its own.
struct Subgraph {
  struct Link {
    EdgeId id = 0;     // The edge's number in the whole problem.
    NodeId first = 0;  // Positions in `nodes`.
    NodeId second = 0;
  };

  std::vector<NodeId> nodes;
  // The first `charged_count` nodes bring their costs and memory. The others are there only as ends
  // of edges: their costs are zero and they hold no memory, since another subgraph counts those.
  NodeId charged_count = 0;
  std::vector<Link> edges;
};

// Makes the parts of a problem on demand, so that no rank has to hold the whole.
class ProblemSource {
 public:
  virtual ~ProblemSource() = default;
  // True if every rank already holds all tables, so that building by regions would save no memory.
  virtual bool is_stored() const { return false; }
  virtual Topology topology() const = 0;
  // One problem for each subgraph. They are asked for together so that they can share work.
  virtual std::vector<Problem> build(std::span<const Subgraph> subgraphs) const = 0;
};

// Builds the source's whole problem in one piece.
Problem build_whole(const ProblemSource& source);

// The source for a problem that is already in memory. The problem must outlive the source.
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
