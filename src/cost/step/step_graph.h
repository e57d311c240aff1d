#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/interner.h"
#include "base/lazy_groups.h"
#include "cost/step/execution_order.h"
#include "cost/step/live_range.h"

namespace shardwright {

// One step of training or inference as the nodes and edges of a problem, with the lifetime of all
// that they hold, but without strategies. The first nodes are the kernels, and the others are
// holders of tensors.
//
// Every rank has all nodes and edges, packed. The live ranges take many times their memory, so a
// rank makes only those that it reads.
struct StepGraph {
  struct Node {
    KindId kind = 0;
    std::uint32_t subject = 0;  // A tensor, or a kernel's last operator.
  };
  struct Link {
    KindId kind = 0;
    NodeId source = 0;
    NodeId reader = 0;
    TensorId tensor = 0;
    Dataflow::Read read;  // If the reader is a kernel: its first member that reads the tensor.
  };
  // An operand of a node.
  struct Place {
    NodeId node = 0;
    std::uint32_t operand = 0;
  };
  // What the kernels that read a root tensor need of it, taken together.
  struct Demand {
    NodeId last_reader = 0;
    TimePoint end = 0;  // From this point on none needs it. It is 0 if there is no reader.
    std::optional<TimePoint> gradient_begin = {};  // From this point on its gradient exists.
    bool is_within_layer = false;                  // It is made and read in one recomputable layer.
    bool is_regathered = false;                    // As in EdgeKind.
  };

  struct NodeList : IndexedList<NodeList, Node> {
    std::size_t size() const { return kinds.size(); }
    [[gnu::always_inline]] Node operator[](std::size_t id) const {
      return {kinds[id], subjects[id]};
    }
    void push_back(const Node& node);

    PackedList kinds, subjects;

    static auto fields(auto& self) { return std::tie(self.kinds, self.subjects); }
  };
  struct LinkList : IndexedList<LinkList, Link> {
    std::size_t size() const { return kinds.size(); }
    [[gnu::always_inline]] Link operator[](std::size_t id) const {
      return {kinds[id], sources[id], readers[id], tensors[id], {members[id], operands[id]}};
    }
    void push_back(const Link& edge);

    PackedList kinds, sources, readers, tensors, members, operands;

    static auto fields(auto& self) {
      return std::tie(self.kinds, self.sources, self.readers, self.tensors, self.members,
                      self.operands);
    }
  };
  struct PlaceList {
    std::optional<Place> operator[](TensorId id) const {
      const std::optional<NodeId> node = nodes.find(id);
      return node ? std::optional(Place{*node, operands[id]}) : std::nullopt;
    }
    void push_back(std::optional<Place> place);

    PackedList nodes, operands;

    static auto fields(auto& self) { return std::tie(self.nodes, self.operands); }
  };
  struct DemandList {
    Demand operator[](TensorId id) const {
      return {last_readers[id], ends[id], gradient_begins.find(id), are_within_layer[id] != 0,
              are_regathered[id] != 0};
    }
    void push_back(const Demand& demand);
    void append(const DemandList& other);

    PackedList last_readers, ends, gradient_begins, are_within_layer, are_regathered;

    static auto fields(auto& self) {
      return std::tie(self.last_readers, self.ends, self.gradient_begins, self.are_within_layer,
                      self.are_regathered);
    }
  };

  // How a node reaches the parts of a pipeline other than its own.
  struct Crossing {
    struct Send {
      std::uint32_t operand = 0;
      std::uint32_t part = 0;  // It comes to this part from the one before.
    };

    std::vector<Send> sends;
    // For a weight or an input: a part of each other stage that holds it.
    std::vector<std::uint32_t> copies;
  };

  explicit StepGraph(const Analysis& analysis) : order(analysis), step_count(order.step_count()) {}

  const NodeKind& kind_of(NodeId node) const { return node_kinds[nodes[node].kind]; }
  // The kernel that a node goes with: a result with its producer, and a weight or an input with its
  // first reader. A waypoint serves its reader, and goes with that. An edge goes with its reader.
  NodeId home_of(NodeId node) const { return homes[node]; }
  // The number of nodes of each kind.
  std::vector<std::int64_t> count_kinds() const;
  // Which run of kernels the node goes with. `starts` has the first kernel of each run.
  std::uint32_t run_of(NodeId node, std::span<const NodeId> starts) const;
  std::uint32_t part_of(NodeId node) const {
    return part_starts.empty() ? 0 : run_of(node, part_starts);
  }

  ExecutionOrder order;  // Of the step before it is cut into stages.
  TimePoint step_count = 0;
  NodeId kernel_count = 0;
  Interner<NodeKind> node_kinds;
  Interner<EdgeKind> edge_kinds;
  NodeList nodes;
  LinkList edges;
  PackedList homes;            // By node.
  PackedGroups nodes_by_home;  // A graph without kernels has one group.
  PackedGroups edges_by_source;
  PackedGroups edges_by_reader;
  PackedGroups kernel_inputs;  // By kernel: the root tensor of each input.
  PlaceList places;    // Where the readers of each root tensor find it. Constants have no place.
  DemandList demands;  // By tensor.

  // These two are empty until add_live_ranges (lifetimes.h).
  LazyGroups<NodeRange> node_ranges;
  LazyGroups<EdgeRange> edge_ranges;

  // These three are empty until the step is cut into stages (staging.h).
  std::vector<NodeId> part_starts;  // Each part's first kernel.
  std::map<NodeId, Crossing> crossings;
  std::vector<TimePoint> stage_starts;  // Each stage's first time point, and then step_count.
};

}  // namespace shardwright
