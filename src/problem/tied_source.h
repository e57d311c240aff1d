#pragma once

#include "problem/source.h"

namespace shardwright {

// Another source's problem, with each group of its nodes as one node. The members of a group have
// equally many strategies and all take the same one. The cost and memory of every member count.
class TiedSource final : public ProblemSource {
 public:
  // `groups` has one for each node, numbered from 0 without gaps. `untied` must outlive this.
  TiedSource(const ProblemSource& untied, std::vector<NodeId> groups);

  bool is_stored() const override { return untied_.is_stored(); }
  Topology topology() const override;
  std::vector<Problem> build(std::span<const Subgraph> subgraphs) const override;

  // From one strategy for each group to one for each node.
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
