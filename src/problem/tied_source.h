#pragma once

#include "problem/source.h"

namespace shardwright {

// The problem of another source, with each group of tied nodes merged into one node. The members of
// a group have equally many strategies, and all take the same one. The cost and memory of every
// member count.
class TiedSource final : public ProblemSource {
 public:
  // `groups` gives each node's group, numbered from 0 without gaps. `untied` must outlive this.
  TiedSource(const ProblemSource& untied, std::vector<NodeId> groups);

  bool is_stored() const override { return untied_.is_stored(); }
  Topology topology() const override;
  std::vector<Problem> build(std::span<const Subgraph> subgraphs) const override;

  // Turns one strategy for each group into one for each node.
  std::vector<Strategy> untie(std::span<const Strategy> strategies) const;

 private:
  struct Expansion;
  Expansion expand(const Subgraph& subgraph) const;

  const ProblemSource& untied_;
  Topology untied_topology_;
  std::vector<NodeId> groups_;
  std::vector<std::vector<NodeId>> members_;
};

}  // namespace shardwright
