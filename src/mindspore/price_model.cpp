#include "mindspore/price_model.h"

#include "mindspore/deployment.h"
#include "mindspore/model/source.h"
#include "mindspore/plan/accounts.h"
#include "mindspore/plan/fusion.h"
#include "mindspore/plan/sharding.h"
#include "plan/time/priced_by_time.h"

namespace shardwright {
namespace {

class PricedByMindSpore final : public PricedModel {
 public:
  PricedByMindSpore(std::shared_ptr<const Graph> graph, const Deployment& deployment)
      : model_(std::move(graph), deployment) {}

  const Deployment& deployment() const override { return model_.deployment(); }
  std::vector<std::string> warnings() const override { return {}; }
  std::optional<std::string> infeasibility_reason() const override {
    return model_.nodes().infeasibility_reason;
  }
  const ProblemSource& source() const override { return source_; }
  const Ties& ties() const override { return model_.ties(); }
  NodeId node_count() const override { return static_cast<NodeId>(model_.nodes().nodes.size()); }
  std::size_t edge_count() const override { return model_.nodes().edges.size(); }
  std::size_t strategy_count(NodeId node) const override {
    return model_.nodes().candidate_list_of(node).candidates.size();
  }
  std::string name_of(NodeId node) const override { return model_.name_of(node); }
  double cost_unit() const override { return model_.objective_per_cost(); }

  Totals describe(std::span<const Strategy> strategies, const Communicator& /*ranks*/,
                  ModelPlan& plan) const override {
    const auto accounts =
        std::make_shared<mindspore::Accounts>(mindspore::draw_up_accounts(model_, strategies));
    plan.sharding = describe_sharding(model_, strategies);
    plan.fusion = group_by_depth(model_, strategies, accounts->computations);
    plan.traffic.edges = LazyList(std::move(accounts->edges));
    plan.accounts = accounts;
    return {model_.cost_weights().objective(accounts->whole), accounts->memory};
  }

  std::vector<Strategy> recognise(const Sharding& sharding,
                                  const Communicator& /*ranks*/) const override {
    return recognise_sharding(model_, sharding);
  }

 private:
  mindspore::Model model_;
  mindspore::Source source_{model_};
};

// The time model, with the finished plan's gradients grouped by one of MindSpore's algorithms.
class FusedByDepth final : public PricedByTime {
 public:
  using PricedByTime::PricedByTime;

  Totals describe(std::span<const Strategy> strategies, const Communicator& ranks,
                  ModelPlan& plan) const override {
    const Totals totals = PricedByTime::describe(strategies, ranks, plan);
    if (plan.fusion) plan.fusion = mindspore::regroup_by_depth(*timed(), strategies, *plan.fusion);
    return totals;
  }
};

}  // namespace

std::unique_ptr<PricedModel> price_model(std::shared_ptr<const Graph> graph,
                                         const Deployment& deployment, const Team& team) {
  if (deployment.cost_model == CostModel::mindspore) {
    return std::make_unique<PricedByMindSpore>(std::move(graph), deployment);
  }
  if (option_values(deployment).fuses_by_depth()) {
    return std::make_unique<FusedByDepth>(std::move(graph), deployment, team);
  }
  return std::make_unique<PricedByTime>(std::move(graph), deployment, team);
}

}  // namespace shardwright
