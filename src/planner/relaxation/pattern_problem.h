#pragma once

#include "cost/time/model_source.h"
#include "planner/relaxation/block_chain.h"
#include "planner/relaxation/prices.h"
#include "planner/relaxation/series_parallel.h"

namespace shardwright {

// One pattern of a chain of blocks under one set of prices, solved for every pair of strategies of
// its inlet and outlet. A choice is a place among the strategies that a node is offered. The
// arguments must outlive it.
class PatternProblem {
 public:
  struct Choices {
    std::vector<Strategy> strategies;  // For the pattern's nodes, without the stand-ins.
    Load load;

    static auto fields(auto& self) { return std::tie(self.strategies, self.load); }
  };

  PatternProblem(const TimeModel& model, const BlockChain::Pattern& pattern, const Prices& prices,
                 const StrategyFilter& filter);

  // A row for each choice of the inlet, and a column for each of the outlet. A missing end has one
  // choice.
  const CostMatrix& costs() const { return costs_; }
  Choices choices_for(std::uint32_t inlet_choice, std::uint32_t outlet_choice) const;
  // For each choice of the inlet: what it costs to receive it over the link between two stages.
  std::vector<double> receiving_costs(std::uint32_t from_stage, std::uint32_t to_stage) const;

 private:
  static Load load_of(const BlockChain::Node& node, const Candidate& candidate);
  void add_edge(const BlockChain::Edge& edge, PathTimesCache& paths);

  const TimeModel& model_;
  const BlockChain::Pattern& pattern_;
  const Prices& prices_;
  // By node. Holding the candidates spares the model making them again.
  std::vector<CandidateList> candidates_;
  std::vector<std::vector<Strategy>> offered_;
  SeriesParallelSolver solver_;
  CostMatrix costs_;
};

}  // namespace shardwright
