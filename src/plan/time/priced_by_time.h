#pragma once

#include "cost/time/model_source.h"
#include "plan/priced_model.h"

namespace shardwright {

// A graph under the default cost model, which predicts seconds per step.
class PricedByTime : public PricedModel {
 public:
  PricedByTime(std::shared_ptr<const Graph> graph, const Deployment& deployment,
               const Team& team = {})
      : model_(std::move(graph), deployment, team) {}
  PricedByTime(const TimeModel& uncut, Pipeline pipeline) : model_(uncut, std::move(pipeline)) {}

  const Deployment& deployment() const override { return model_.deployment(); }
  const TimeModel* timed() const override { return &model_; }
  std::vector<std::string> warnings() const override;
  std::optional<std::string> infeasibility_reason() const override {
    return model_.infeasibility_reason();
  }
  const ProblemSource& source() const override { return source_; }
  const Ties& ties() const override { return model_.ties(); }
  NodeId node_count() const override { return static_cast<NodeId>(model_.step().nodes.size()); }
  std::size_t edge_count() const override { return model_.step().edges.size(); }
  std::size_t strategy_count(NodeId node) const override {
    return model_.strategy_count(model_.step().nodes[node].kind);
  }
  std::string name_of(NodeId node) const override { return model_.name_of(node); }
  double cost_unit() const override { return kSecondsPerCost; }
  Totals describe(std::span<const Strategy> strategies, const Communicator& ranks,
                  ModelPlan& plan) const override;
  std::vector<Strategy> recognise(const Sharding& sharding,
                                  const Communicator& ranks) const override;

 private:
  TimeModel model_;
  ModelSource source_{model_};
};

}  // namespace shardwright
