#pragma once

#include <map>
#include <span>

#include "mindspore/model/model.h"
#include "plan/plan.h"

namespace shardwright::mindspore {

// The steps that redistribute a tensor on one edge, and what they cost.
struct RedistributionPath {
  Redistribution redistribution;
  CostRecord record;
};

// A plan's cost records. Those of the operators, shared parameters and edges add up to the whole.
struct Accounts final : CostAccounts {
  CostRecord whole;
  std::vector<CostRecord> operators;
  std::map<std::string, CostRecord> shared_parameters;
  std::vector<PlacedEdge> edges;  // The plan's Traffic takes these over.
  std::vector<RedistributionPath> paths;
  std::vector<double> computations;  // Each operator's, without the bonus for data parallelism.
  Bytes memory = 0;                  // The whole's memory, without a double's rounding.

  void summarise(const Plan& plan, TextWriter& out) const override;
};

// Throws an InputError for a forbidden pair of strategies.
Accounts draw_up_accounts(const Model& model, std::span<const Strategy> strategies);

// Null unless the plan was priced by MindSpore's model.
inline const Accounts* accounts_of(const ModelPlan& plan) {
  return dynamic_cast<const Accounts*>(plan.accounts.get());
}

}  // namespace shardwright::mindspore
