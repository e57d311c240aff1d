#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/interner.h"
#include "cost/deployment.h"
#include "mindspore/model/formulas.h"
#include "mindspore/model/wiring.h"
#include "problem/problem.h"

namespace shardwright::mindspore {

using LayoutId = std::uint32_t;  // Identifies a layout in normal form.
// Identifies a list of layouts: one operand's, under each strategy of its node.
using LayoutListId = std::uint32_t;

// The strategies of all nodes of one kind. A Reshape's strategies are the layouts of its output.
// Its input has whatever layout its producer leaves, and the edge between the two carries its
// price.
struct CandidateList {
  std::vector<Candidate> candidates;
  std::vector<LayoutListId> ports;  // The layouts of each data input, and then of each output.
};

// All that an edge's table depends on. `sources` is the tensor's layout under each strategy of the
// node that provides it, and `readers` under each strategy of the node that reads it.
struct EdgeKind {
  LayoutListId sources = 0;
  LayoutListId readers = 0;
  int element_bytes = 0;
  bool is_boolean = false;   // MindSpore cannot send a boolean tensor between devices.
  bool is_identity = false;  // Both ends must have the same layout.
  bool holds_memory = false;
  std::optional<Operand> reshaped;  // The input, if the reader is a Reshape.

  auto operator<=>(const EdgeKind&) const = default;
};

// A model as the nodes and edges of MindSpore's search, in topological order.
struct NodeGraph {
  struct Node {
    // A node is an operator or else a holder, which stands for the weight or input `held`.
    OperatorId op = kNoOperator;
    TensorId held = kNoTensor;
    std::uint32_t candidate_list = 0;
  };
  struct Link {
    std::uint32_t kind = 0;
    NodeId source = 0;
    NodeId reader = 0;
    std::uint32_t input = 0;  // Which input of the reader this is.
  };
  // An output of a node.
  struct Place {
    NodeId node = 0;
    std::uint32_t output = 0;
  };

  std::vector<Node> nodes;
  std::vector<Link> edges;  // In the order of their readers.
  std::vector<CandidateList> candidate_lists;
  Interner<EdgeKind> edge_kinds;
  Interner<std::vector<LayoutId>> layout_lists;
  std::vector<GridLayout> layouts;
  // For each root tensor (Wiring::root_of): the node output that provides it, if any.
  std::vector<std::optional<Place>> places;
  // Why no plan exists, if one operator or edge is enough to show that.
  std::optional<std::string> infeasibility_reason;

  const CandidateList& candidate_list_of(NodeId node) const {
    return candidate_lists[nodes[node].candidate_list];
  }
};

NodeGraph build_node_graph(const Graph& graph, const Wiring& wiring, const Deployment& deployment);

}  // namespace shardwright::mindspore
