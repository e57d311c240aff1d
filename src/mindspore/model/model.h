#pragma once

#include <memory>

#include <optional>

#include "cost/deployment.h"
#include "cost/ties.h"
#include "mindspore/model/formulas.h"
#include "mindspore/model/node_graph.h"

namespace shardwright::mindspore {

// The redistribution on an edge under one pair of strategies, and its cost.
struct Passage {
  Redistribution redistribution;
  // Set only on an edge into a Reshape, which carries that operator's own cost.
  RawCost raw;
  CostRecord record;
};

// MindSpore's cost model on a graph. Thread-safe.
class Model {
 public:
  // Throws an InputError that names the operator.
  Model(std::shared_ptr<const Graph> graph, const Deployment& deployment);
  Model(Graph graph, const Deployment& deployment)
      : Model(std::make_shared<const Graph>(std::move(graph)), deployment) {}
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const Deployment& deployment() const { return deployment_; }
  std::int64_t devices() const { return deployment_.mesh.device_count(); }
  const Graph& graph() const { return *graph_; }
  const Wiring& wiring() const { return wiring_; }
  const NodeGraph& nodes() const { return nodes_; }
  const CostWeights& cost_weights() const { return cost_weights_; }
  const Ties& ties() const { return ties_; }

  // The node of an operator, or nothing if the search does not see it (Wiring::runs).
  std::optional<NodeId> node_of(OperatorId op) const;
  // The name of the node's operator, or of the tensor that it holds.
  std::string name_of(NodeId node) const;

  // Prices an edge under a pair of strategies. Returns nothing if the pair is forbidden.
  std::optional<Passage> passage(const EdgeKind& kind, Strategy source, Strategy reader) const;

  // The objective that one unit of the search's cost stands for: a power of two.
  double objective_per_cost() const { return objective_per_cost_; }

 private:
  Deployment deployment_;
  OptionValues options_;
  CostWeights cost_weights_;
  std::shared_ptr<const Graph> graph_;
  Wiring wiring_;
  NodeGraph nodes_;
  Ties ties_;
  double objective_per_cost_ = 1;
};

}  // namespace shardwright::mindspore
