#include "plan/priced_model.h"

#include <cmath>

#include "cost/time/model_source.h"
#include "mindspore/model/source.h"
#include "mindspore/plan/accounts.h"
#include "mindspore/plan/sharding.h"
#include "plan/time/describe_sharding.h"
#include "plan/time/gradient_groups.h"
#include "plan/time/routing.h"
#include "plan/time/time_profile.h"
#include "plan/time/timeline.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

class PricedByTime final : public PricedModel {
 public:
  PricedByTime(std::shared_ptr<const Graph> graph, const Deployment& deployment)
      : model_(std::move(graph), deployment) {}

  const Deployment& deployment() const override { return model_.deployment(); }
  const TimeModel* timed() const override { return &model_; }
  std::optional<std::string> infeasibility_reason() const override {
    return model_.infeasibility_reason();
  }
  const ProblemSource& source() const override { return source_; }
  const Ties& ties() const override { return model_.ties(); }
  NodeId node_count() const override { return static_cast<NodeId>(model_.step().nodes.size()); }
  std::size_t edge_count() const override { return model_.step().edges.size(); }
  std::size_t strategy_count(NodeId node) const override {
    return model_.candidates_of(node).size();
  }
  const std::string& name_of(NodeId node) const override { return model_.name_of(node); }
  double cost_unit() const override { return kSecondsPerCost; }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> warnings = model_.analysis().pins.warnings();
    if (deployment().phase == Phase::training && !model_.trains_anything()) {
      warnings.emplace_back(
          "no weight affects an output, so only the forward pass is planned; mark the weights as "
          "parameters, or use --phase inference");
    }
    const auto is_pinned = [](const Operator& op) { return op.notes.strategy.has_value(); };
    if (std::ranges::any_of(model_.graph().operators(), is_pinned)) {
      warnings.emplace_back(
          "the operators' own strategies have no effect under the time cost model; add "
          "--cost-model mindspore");
    }
    return warnings;
  }

  Totals describe(std::span<const Strategy> strategies, const Communicator& ranks,
                  ModelPlan& plan) const override {
    const Breakdown breakdown = break_down(model_, strategies, ranks);
    if (std::isinf(breakdown.seconds())) {
      throw InputError(
          "it recomputes only a part of a layer, or moves a tensor that "
          "elementwise_op_strategy_follow keeps in place");
    }
    if (breakdown.seconds() >= kLongestSeconds) {
      throw InputError(
          "a step would take weeks; check the model's dimensions, the mesh and the cluster's "
          "rates");
    }
    plan.account = breakdown;
    const Routing routing = find_routes(model_, strategies, ranks);
    std::vector<MemoryByKind> memory = memory_over_step(model_, strategies, ranks);
    if (ranks.rank() == 0) {
      plan.sharding = describe_sharding(model_, strategies);
      plan.traffic = describe_traffic(model_, routing);
      plan.fusion = group_gradients(model_, strategies, routing);
      plan.throughput = describe_throughput(model_, strategies, routing);
      plan.profile = profile_time(model_, strategies, routing);
      plan.profile->memory = std::move(memory);
    }
    return {breakdown.seconds(), breakdown.peak_memory()};
  }

  std::vector<Strategy> recognise(const Sharding& sharding) const override {
    return recognise_sharding(model_, sharding);
  }

 private:
  TimeModel model_;
  ModelSource source_{model_};
};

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
  const std::string& name_of(NodeId node) const override { return model_.name_of(node); }
  double cost_unit() const override { return model_.objective_per_cost(); }

  Totals describe(std::span<const Strategy> strategies, const Communicator& /*ranks*/,
                  ModelPlan& plan) const override {
    mindspore::Accounts accounts = mindspore::draw_up_accounts(model_, strategies);
    const mindspore::CostRecord whole = accounts.records.whole;
    plan.sharding = describe_sharding(model_, strategies);
    plan.fusion = group_gradients(model_, strategies, accounts.computations);
    plan.traffic = std::move(accounts.traffic);
    plan.account = std::move(accounts.records);
    return {model_.cost_weights().objective(whole), accounts.memory};
  }

  std::vector<Strategy> recognise(const Sharding& sharding) const override {
    return recognise_sharding(model_, sharding);
  }

 private:
  mindspore::Model model_;
  mindspore::Source source_{model_};
};

}  // namespace

double PricedModel::rounding_of(double cost) const {
  const auto terms = static_cast<double>(node_count() + edge_count());
  return terms * (cost_unit() + 4 * cost * std::numeric_limits<double>::epsilon());
}

std::shared_ptr<const Graph> as_priced(Graph graph, const Deployment& deployment) {
  if (deployment.cost_model == CostModel::time)
    return with_losses(std::move(graph), deployment.phase);
  return std::make_shared<const Graph>(std::move(graph));
}

std::unique_ptr<PricedModel> price_model(std::shared_ptr<const Graph> graph,
                                         const Deployment& deployment) {
  if (deployment.cost_model == CostModel::time) {
    return std::make_unique<PricedByTime>(std::move(graph), deployment);
  }
  return std::make_unique<PricedByMindSpore>(std::move(graph), deployment);
}

}  // namespace shardwright
